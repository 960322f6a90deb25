"""Loops that a framework runs. Each imports only its own."""

STEPS = 32


def lightning_fit(log, device):
    import lightning
    import torch
    from lightning.pytorch.plugins.environments import LightningEnvironment

    from tests.gpu.loops.plain import Model, batch, loss_of

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = Model()

        def on_before_batch_transfer(self, tokens, _):
            if self.trainer.training:
                log.start()
            return tokens

        def training_step(self, tokens, _):
            loss = loss_of(self.model, tokens)
            self.log("loss", loss)
            return loss

        def on_before_optimizer_step(self, _):
            log.closing()

        def on_train_batch_end(self, *_):
            log.end()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    batches = torch.utils.data.DataLoader([batch() for _ in range(STEPS // 2)], batch_size=None)
    lightning.Trainer(
        accelerator=device,
        devices=1,
        max_epochs=2,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        # Or it would start MPI, to ask whether it runs under it.
        plugins=[LightningEnvironment()],
    ).fit(Module(), batches)


def transformers_trainer(log, device):
    import torch
    import transformers

    from tests.gpu.loops.generation import WORDS, llama

    class Logger(transformers.TrainerCallback):
        def on_step_begin(self, *_, **__):
            log.start()

        def on_pre_optimizer_step(self, *_, **__):
            log.closing()

        def on_step_end(self, *_, **__):
            log.end()

    rows = [{"input_ids": row, "labels": row} for row in torch.randint(WORDS, (8 * STEPS, 64))]
    arguments = transformers.TrainingArguments(
        output_dir="trainer",
        max_steps=STEPS,
        logging_steps=10,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        use_cpu=device == "cpu",
    )
    transformers.Trainer(llama(), arguments, train_dataset=rows, callbacks=[Logger()]).train()


def jax_loop(log, device):
    import jax
    import numpy

    assert device == "cpu" or jax.default_backend() == "gpu", "JAX found no GPU"
    random = numpy.random.default_rng(0)

    def normal(*shape):
        return random.standard_normal(shape, "float32") / 16

    def loss_of(weights, inputs):
        hidden = inputs
        for matrix in weights:
            hidden = jax.nn.gelu(hidden @ matrix)
        return ((hidden - inputs) ** 2).mean()

    @jax.jit
    def update(weights, inputs):
        loss, gradients = jax.value_and_grad(loss_of)(weights, inputs)
        return jax.tree.map(lambda weight, slope: weight - 0.1 * slope, weights, gradients), loss

    weights = jax.device_put([normal(256, 256) for _ in range(4)])
    for step in range(STEPS):
        with log.step():
            inputs = jax.device_put(normal(128, 256))
            log.closing()
            weights, loss = update(weights, inputs)
            print(step, float(loss))
