// GPU time by kernel and by copy.
function kernelsSection({ kernels: part }) {
  if (!part.kernels.length && !part.copies.length) return empty(NO_GPU_WORK);
  const shared = [
    numberColumn("Share", "share_percent", meter),
    numberColumn("Total", "total_ns", time),
    numberColumn("Calls", "count", count),
    numberColumn("Mean", "mean_ns", time),
  ];
  return [
    table(
      [
        nameColumn("Kernel"),
        ...shared,
        numberColumn("Median", "median_ns", estimate),
        numberColumn("p99", "p99_ns", estimate),
        numberColumn("Occupancy", (row) => row.launch?.occupancy_percent, percent),
      ],
      part.kernels,
      { search: "Search kernels" },
    ),
    leftOut(part, "kernels", "kernel", "kernels"),
    part.copies.length > 0 && [
      heading("Copies and memsets"),
      table(
        [
          nameColumn("Kind"),
          ...shared,
          numberColumn("Size", "bytes", bytes),
          numberColumn("Rate", "bytes_per_second", (rate) =>
            rate == null ? UNKNOWN : `${bytes(rate)}/s`,
          ),
        ],
        part.copies,
      ),
    ],
  ];
}
