"""Fills PyTorch's allocator and empties it, three times: a missed free would add the rounds up."""

import torch

from tests.gpu.jobs import print_result


def main():
    for count in (8, 24, 12):
        tensors = [
            torch.ones((20 + i) << 20, dtype=torch.uint8, device="cuda") for i in range(count)
        ]
        expandable = all(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
        torch.cuda.synchronize()
        del tensors
        torch.cuda.empty_cache()
    print_result(reserved_bytes=torch.cuda.max_memory_reserved(), expandable=expandable)


if __name__ == "__main__":
    main()
