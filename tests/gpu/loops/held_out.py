"""Loops that the detector was not tuned on. Once one has been used to change the detector, move it
to the tuned set, and add another here."""

HELD_OUT = {
    "resnet": "held_out:resnet",
    "mixed-precision": "held_out:mixed_precision",
    "lstm": "held_out:lstm",
    "gan": "held_out:gan",
    "whole-graph": "held_out:whole_graph",
    "flax-optax": "held_out:flax_optax",
    "stencil": "held_out:stencil",
    "gpt2-sampling": "held_out:gpt2_sampling",
    "waves": "waves",
}
STEPS = 30


def resnet(log, device):
    """cuDNN tries its algorithms in the first step, and again for each epoch's short last batch."""
    import torch
    import torchvision

    torch.backends.cudnn.benchmark = True
    model = torchvision.models.resnet18(num_classes=10).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=1e-4, nesterov=True)
    for step in range(STEPS):
        with log.step():
            size = 5 if step % 10 == 9 else 16
            images, labels = torch.randn(size, 3, 32, 32), torch.randint(10, (size,))
            images, labels = images.to(device), labels.to(device)
            scores = model(images)
            loss = torch.nn.functional.cross_entropy(scores, labels)
            optimizer.zero_grad()
            loss.backward()
            log.closing()
            optimizer.step()
            print(step, loss.item(), (scores.argmax(1) == labels).sum().item())


def mixed_precision(log, device):
    """A step is an update of the weights, so a batch that the scaler skips joins the next one."""
    import torch

    from tests.gpu.loops.plain import Model, batch, loss_of

    model = Model().to(device)
    optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-4)
    scaler = torch.amp.GradScaler(device, init_scale=1024)
    updates = []
    optimizer.register_step_post_hook(lambda *_: updates.append(True))
    while len(updates) < STEPS:
        with log.step():
            before = len(updates)
            while len(updates) == before:
                optimizer.zero_grad()
                with torch.autocast(device, torch.float16):
                    loss = loss_of(model, batch().to(device))
                scaler.scale(loss).backward()
                scaler.unscale_(optimizer)
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                log.closing()
                scaler.step(optimizer)
                scaler.update()


def lstm(log, device):
    import torch

    embedding, head = torch.nn.Embedding(256, 64), torch.nn.Linear(128, 256)
    layers = torch.nn.LSTM(64, 128, 2)
    model = torch.nn.ModuleList([embedding, layers, head]).to(device)
    optimizer = torch.optim.Adagrad(model.parameters())
    for step in range(STEPS):
        with log.step():
            text = torch.randint(256, (10 + step * 7 % 23, 8)).to(device)
            scores = head(layers(embedding(text[:-1]))[0])
            loss = torch.nn.functional.cross_entropy(scores.flatten(0, 1), text[1:].flatten())
            model.zero_grad()
            loss.backward()
            log.closing()
            optimizer.step()
            print(step, loss.item())


def perceptron(*widths):
    from torch import nn

    pairs = zip(widths, widths[1:], strict=False)
    return nn.Sequential(*[part for pair in pairs for part in (nn.Linear(*pair), nn.ReLU())][:-1])


def gan(log, device):
    """A step is the critic's update and then the generator's."""
    import torch
    from torch.nn.functional import softplus

    generator, critic = perceptron(32, 128, 128, 64).to(device), perceptron(64, 128, 1).to(device)
    for_generator, for_critic = (torch.optim.Adam(net.parameters()) for net in (generator, critic))
    for step in range(STEPS):
        with log.step():
            real = torch.randn(64, 64).to(device)
            fake = generator(torch.randn(64, 32, device=device))
            for_critic.zero_grad()
            (softplus(-critic(real)) + softplus(critic(fake.detach()))).mean().backward()
            for_critic.step()
            for_generator.zero_grad()
            loss = softplus(-critic(fake)).mean()
            loss.backward()
            log.closing()
            for_generator.step()
            print(step, loss.item())


def whole_graph(log, device):
    import torch

    from tests.gpu.loops.generation import captured

    model = perceptron(64, 256, 256, 64).to(device)
    optimizer = torch.optim.Adam(model.parameters(), capturable=device == "cuda")
    inputs, loss = torch.randn(32, 64).to(device), torch.zeros((), device=device)

    def update():
        optimizer.zero_grad()
        error = (model(inputs) - inputs).square().mean()
        error.backward()
        optimizer.step()
        loss.copy_(error.detach())

    def logged_unless_captured():
        """The warm-up's updates are real ones, so they are steps."""
        capturing = device == "cuda" and torch.cuda.is_current_stream_capturing()
        with log.other("capture") if capturing else log.step():
            update()

    replay = captured(logged_unless_captured) if device == "cuda" else update
    for step in range(STEPS):
        with log.step():
            inputs.copy_(torch.randn(32, 64))
            log.closing()
            replay()
            if step % 5 == 4:
                print(step, loss.item())


def flax_optax(log, device):
    import jax
    import optax
    from flax import linen

    assert device == "cpu" or jax.default_backend() == "gpu", "JAX found no GPU"
    model = linen.Sequential([linen.Dense(256), linen.relu, linen.LayerNorm(), linen.Dense(64)])
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3))
    key = jax.random.key(0)
    weights = model.init(key, jax.numpy.ones((32, 64)))
    state = optimizer.init(weights)

    @jax.jit
    def update(weights, state, inputs):
        def loss_of(weights):
            return optax.l2_loss(model.apply(weights, inputs), inputs).mean()

        loss, gradients = jax.value_and_grad(loss_of)(weights)
        changes, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, changes), state, loss

    for step in range(STEPS):
        with log.step():
            key, this = jax.random.split(key)
            inputs = jax.random.normal(this, (32, 64))
            log.closing()
            weights, state, loss = update(weights, state, inputs)
            print(step, float(loss))


def stencil(log, device):
    import importlib

    arrays = importlib.import_module("cupy" if device == "cuda" else "numpy")
    heat = arrays.zeros((1024, 1024), "float32")
    heat[0] = 100
    for step in range(STEPS):
        with log.step():
            around = heat[:-2, 1:-1] + heat[2:, 1:-1] + heat[1:-1, :-2] + heat[1:-1, 2:]
            change = 0.2 * (around - 4 * heat[1:-1, 1:-1])
            log.closing()
            heat[1:-1, 1:-1] += change
        if step % 10 == 9:
            with log.other("diagnostics"):
                print(step, float(heat.sum()))


def gpt2_sampling(log, device):
    import transformers

    from tests.gpu.loops.generation import WORDS, logging_options, prompt

    config = transformers.GPT2Config(
        vocab_size=WORDS, n_embd=128, n_layer=3, n_head=4, bos_token_id=0, eos_token_id=None
    )
    model = transformers.GPT2LMHeadModel(config).to(device).eval()
    options = logging_options(log, model) | {"do_sample": True, "top_k": 40, "top_p": 0.9}
    for length, rows, tokens in [(120, 2, 9), (14, 4, 12), (300, 1, 4), (55, 3, 10)]:
        answer = model.generate(prompt(length, device, rows), max_new_tokens=tokens, **options)
        print(answer[:, length:].tolist())
