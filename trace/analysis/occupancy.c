#include "trace/analysis/occupancy.h"

enum { WARP_THREADS = 32, REGISTER_UNIT = 256, FIRST_MAJOR = 3, LAST_MAJOR = 12 };

static uint64_t round_up(uint64_t number, uint64_t unit) {
    return (number + unit - 1) / unit * unit;
}

// A warp takes all its registers from one of the multiprocessor's partitions.
static uint64_t blocks_by_registers(const struct record_device *device, uint64_t warps,
                                    uint64_t registers) {
    uint64_t partitions = device->major == 6 && device->minor == 0 ? 2 : 4;
    uint64_t per_warp = round_up(registers * WARP_THREADS, REGISTER_UNIT);
    return device->registers_per_multiprocessor / partitions / per_warp * partitions / warps;
}

// From Ampere on, the driver keeps 1 KiB for each block.
static uint64_t blocks_by_shared(const struct record_device *device, uint64_t shared_bytes) {
    uint64_t bytes =
        device->major >= 8 ? round_up(shared_bytes + 1024, 128) : round_up(shared_bytes, 256);
    return bytes ? device->shared_bytes_per_multiprocessor / bytes : UINT64_MAX;
}

// torch.profiler and others leave this limit out, but the compute capability settles it.
static uint64_t most_blocks(const struct record_device *device) {
    unsigned capability = 10 * device->major + device->minor;
    if (device->blocks_per_multiprocessor)
        return device->blocks_per_multiprocessor;
    if (capability == 89 || capability == 101 || capability == 110 || capability >= 120)
        return 24;
    if (capability == 107)
        return 16;
    return capability < 50 || capability == 75 || (capability > 80 && capability < 89) ? 16 : 32;
}

static struct maybe occupancy_on(const struct record_device *device,
                                 const struct record_kernel *kernel) {
    uint64_t threads = (uint64_t)kernel->block_x * kernel->block_y * kernel->block_z;
    uint64_t warps = round_up(threads, WARP_THREADS) / WARP_THREADS;
    uint64_t most_warps = device->threads_per_multiprocessor / WARP_THREADS;
    if (!warps || !most_warps || !kernel->registers || device->major < FIRST_MAJOR ||
        device->major > LAST_MAJOR)
        return (struct maybe){0};
    uint64_t blocks = lesser(lesser(most_warps / warps, most_blocks(device)),
                             lesser(blocks_by_registers(device, warps, kernel->registers),
                                    blocks_by_shared(device, kernel->shared_bytes)));
    return known_if(blocks > 0, 100000 * blocks * warps / most_warps);
}

struct maybe occupancy_of(const struct catalog *catalog, const struct record_kernel *kernel) {
    for (size_t i = 0; i < catalog->devices.count; i++)
        if (catalog->devices.items[i].ordinal == kernel->device)
            return occupancy_on(&catalog->devices.items[i], kernel);
    return (struct maybe){0};
}
