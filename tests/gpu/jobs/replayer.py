"""Replays a PyTorch graph of a training step through many windows, and prints what it learned."""

import json
import time

import torch

WINDOWS, REST_S = 10, 0.5


def capture(work):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()
    return graph, result


def main():
    torch.manual_seed(0)
    model = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True).cuda().bfloat16()
    judge = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True).cuda().bfloat16().eval()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True, fused=True)
    batch = torch.randn(4, 64, 256, device="cuda", dtype=torch.bfloat16)

    def train():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    @torch.no_grad()
    def infer():
        return judge(batch).float().sum()

    training, _ = capture(train)
    graphs, answers = [capture(infer)], set()

    def step():
        training.replay()
        for graph, result in graphs[0], graphs[-1]:
            result.zero_()
            graph.replay()
            answers.add(result.item())

    for window in range(WINDOWS):
        step()
        torch.cuda.profiler.start()
        if window % 2:
            graphs[1:] = [capture(infer)]
        step()
        torch.cuda.profiler.stop()
        end = time.monotonic() + REST_S
        while time.monotonic() < end:
            step()
    print("RESULT", json.dumps({"windows": WINDOWS, "different_answers": len(answers)}))


if __name__ == "__main__":
    main()
