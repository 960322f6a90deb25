"""Hand-written PyTorch loops around one small transformer."""

import contextlib

import torch
from torch import nn
from torch.nn.functional import cross_entropy

STEPS, WORDS, WIDTH, LAYERS = 32, 512, 128, 4


class Model(nn.Module):
    def __init__(self, layers=LAYERS):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True) for _ in range(layers)
        )
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, tokens):
        hidden = self.embedding(tokens)
        for layer in self.layers:
            hidden = layer(hidden)
        return self.head(hidden)


def batch(length=64):
    return torch.randint(WORDS, (8, length))


def loss_of(model, tokens):
    return cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())


def train_step(log, model, optimizer, tokens):
    optimizer.zero_grad()
    loss = loss_of(model, tokens)
    loss.backward()
    log.closing()
    optimizer.step()
    return loss


def train(log, device, make_optimizer, print_every=1):
    model = Model().to(device)
    optimizer = make_optimizer(model.parameters())
    for step in range(STEPS):
        with log.step():
            loss = train_step(log, model, optimizer, batch().to(device))
            if step % print_every == 0:
                print(step, loss.item())


def sgd(log, device):
    train(log, device, lambda weights: torch.optim.SGD(weights, lr=0.01))


def sgd_momentum(log, device):
    train(log, device, lambda weights: torch.optim.SGD(weights, 0.01, 0.9, weight_decay=1e-4), 10)


def adamw_foreach(log, device):
    train(log, device, lambda weights: torch.optim.AdamW(weights, foreach=True))


def adamw_fused(log, device):
    train(log, device, lambda weights: torch.optim.AdamW(weights, fused=True), 10)


def accumulation(log, device):
    model = Model().to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(STEPS):
        with log.step():
            total = 0
            for _ in range(4):
                loss = loss_of(model, batch().to(device)) / 4
                loss.backward()
                total += loss.item()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            log.closing()
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)
            print(step, total)


def evaluation(log, device):
    model = Model().to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(1, 36):
        with log.step():
            print(step, train_step(log, model.train(), optimizer, batch().to(device)).item())
        if step % 10 == 0:
            with log.other("evaluation"), torch.no_grad():
                print(sum(loss_of(model.eval(), batch().to(device)).item() for _ in range(8)))


class Sentences(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS + 1

    def __getitem__(self, index):
        return batch(16 + index * 67 % 400)


def loader(log, device):
    """Every batch has another length, is pinned by a thread, and is prepared on a side stream."""
    on_gpu = device == "cuda"
    batches = iter(
        torch.utils.data.DataLoader(Sentences(), batch_size=None, num_workers=1, pin_memory=on_gpu)
    )
    model = Model().to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    side = torch.cuda.Stream() if on_gpu else None

    def prefetch():
        with torch.cuda.stream(side) if on_gpu else contextlib.nullcontext():
            return next(batches).to(device, non_blocking=True).clamp(min=1)

    ahead = prefetch()
    for step in range(STEPS):
        with log.step():
            if on_gpu:
                torch.cuda.current_stream().wait_stream(side)
                ahead.record_stream(torch.cuda.current_stream())
            tokens, ahead = ahead, prefetch()
            loss = train_step(log, model, optimizer, tokens)
            if step % 8 == 7:
                print(step, loss.item())


@torch.inference_mode()
def inference(log, device):
    model = Model(layers=12).to(device).eval()
    for _ in range(STEPS):
        with log.step():
            scores = model(batch().to(device))
            log.closing()
            print(scores.argmax(-1).cpu()[0, 0])


def compiled(log, device, mode=None):
    """A small model, since compiling is nearly all of this job's time."""
    blocks = [(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.LayerNorm(WIDTH)) for _ in range(3)]
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *sum(blocks, ()), nn.Linear(WIDTH, WORDS))
    optimizer = torch.optim.AdamW(model.to(device).parameters())
    model = torch.compile(model, mode=mode)
    for step in range(STEPS):
        with log.step():
            print(step, train_step(log, model, optimizer, batch().to(device)).item())


def compiled_graphs(log, device):
    compiled(log, device, "reduce-overhead")
