"""Text generation with a small random model. A step is one forward pass with its sampling."""

import torch
import transformers

WORDS, CACHE_LENGTH = 1024, 512
# The length of each prompt, and the number of tokens that answer it.
REQUESTS = [(37, 8), (200, 6), (9, 10), (410, 5), (64, 11)]


def llama():
    config = transformers.LlamaConfig(
        vocab_size=WORDS,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=4,
        num_attention_heads=4,
        eos_token_id=None,
        pad_token_id=0,
    )
    return transformers.LlamaForCausalLM(config)


def prompt(length, device, rows=1):
    return torch.randint(1, WORDS, (rows, length)).to(device)


def logging_options(log, model):
    """Options with which `generate` fills the log, through callbacks that launch nothing."""

    def before_forward(_module, _arguments, keywords):
        log.start("prefill" if keywords["input_ids"].shape[1] > 1 else "decode")

    def before_sampling(_tokens, scores):
        log.closing()
        return scores

    class AfterSampling(transformers.StoppingCriteria):
        def __call__(self, *_, **__):
            log.end()
            return False

    model.register_forward_pre_hook(before_forward, with_kwargs=True)
    return {
        "logits_processor": transformers.LogitsProcessorList([before_sampling]),
        "stopping_criteria": transformers.StoppingCriteriaList([AfterSampling()]),
    }


def eager(log, device):
    model = llama().to(device).eval()
    options = logging_options(log, model)
    for length, tokens in REQUESTS:
        answer = model.generate(prompt(length, device), max_new_tokens=tokens, **options)
        print(answer[0, length:].tolist())


def captured(function):
    """Warms a function up, and returns the replay of its graph."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        function()
        function()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function()
    return graph.replay


@torch.no_grad()
def graph_decode(log, device):
    """As servers do it: prefill is eager, decode is one graph, and sampling is outside it."""
    model = llama().to(device).eval()
    cache = transformers.StaticCache(config=model.config, max_cache_len=CACHE_LENGTH)
    slots = torch.arange(CACHE_LENGTH, device=device)
    token, position = (torch.zeros(1, 1, dtype=torch.long, device=device) for _ in range(2))
    scores = torch.zeros(1, WORDS, device=device)

    def forward(tokens=token, positions=position):
        # With a finished mask, the model has no reason to read a tensor during the capture.
        mask = (slots <= positions[..., None])[:, None]
        output = model(tokens, mask, positions, past_key_values=cache, use_cache=True)
        scores.copy_(output.logits[:, -1])

    def sample():
        log.closing()
        token.copy_(scores.argmax(-1, keepdim=True))
        print(token.item())

    with log.other("warm-up and capture"):
        decode = captured(forward) if device == "cuda" else forward
    for length, tokens in REQUESTS:
        with log.step("prefill"):
            cache.reset()
            forward(prompt(length, device), slots[None, :length])
            sample()
        for index in range(tokens - 1):
            with log.step("decode"):
                position.fill_(length + index)
                decode()
                sample()
