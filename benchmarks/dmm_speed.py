#!/usr/bin/env python3
"""Times a training step of the Deep Markov Model in `trainer` and in PyTorch, in one run. See README.md."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from peers import measure_call_seconds
from speed import create_table, measure_marginal_seconds
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, softplus

BATCHES_PER_EPOCH = 8
# A constant, and two features for the time since the previous row.
TIME_FEATURE_COUNT = 3
DROPOUT = 0.1
MIN_SCALE = 1e-3


class Shape(NamedTuple):
    channel_count: int
    is_binary: bool
    state_size: int
    hidden_size: int
    transition_hidden_size: int
    emission_hidden_size: int
    batch_size: int
    sequence_length: int
    preset: str = "default"


# These are the layer sizes that `trainer` chooses for each table.
SHAPES = {
    "sensors": Shape(7, False, 16, 64, 64, 64, 8, 60),
    "chorales": Shape(88, True, 48, 64, 128, 128, 8, 60),
    "chorales-paper": Shape(88, True, 100, 600, 200, 100, 20, 60, "paper"),
}


class Dmm(nn.Module):
    """Optimized for speed: one GRU call, and a loop with only the fused terms that depend on the previous state."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.has_prior_gate = shape, shape.preset == "default"
        channel_count, state_size, hidden_size = shape.channel_count, shape.state_size, shape.hidden_size
        transition_size, emission_size = shape.transition_hidden_size, shape.emission_hidden_size
        encoder_input_size, context_size = 2 * channel_count + TIME_FEATURE_COUNT, 1 + TIME_FEATURE_COUNT
        self.encoder = nn.GRU(encoder_input_size, hidden_size)
        # The terms that depend on the previous state: the combiner and, if the posterior uses them, the transition's
        # hidden layer, its linear term and the imputation of the input.
        self.split_sizes = [hidden_size]
        if self.has_prior_gate:
            self.split_sizes += [transition_size, state_size, channel_count]
        self.state_projection = nn.Linear(state_size, sum(self.split_sizes), bias=False)
        self.context_projection = nn.Linear(context_size, sum(self.split_sizes))
        self.transition_projection = (
            None if self.has_prior_gate else nn.Linear(state_size + context_size, transition_size + state_size)
        )
        self.transition_head = nn.Linear(transition_size, 3 * state_size)
        self.row_projection = nn.Linear(channel_count if self.has_prior_gate else encoder_input_size, state_size)
        self.posterior_head = nn.Linear(hidden_size, (3 if self.has_prior_gate else 2) * state_size)
        self.emission_layer_1 = nn.Linear(state_size + TIME_FEATURE_COUNT, emission_size)
        self.emission_layer_2 = nn.Linear(emission_size, emission_size)
        self.emission_head = nn.Linear(emission_size, channel_count if shape.is_binary else 2 * channel_count)
        self.emission_skip = nn.Linear(state_size + TIME_FEATURE_COUNT, channel_count)

    def compute_prior(self, pre_activations: Tensor, linear_term: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the mean and the scale of the gated transition."""
        gate, proposal, raw_scale = self.transition_head(dropout(pre_activations.relu(), DROPOUT)).chunk(3, -1)
        return linear_term.lerp(proposal, gate.sigmoid()), softplus(raw_scale) + MIN_SCALE

    def sample_posterior(self, x: Tensor, mask: Tensor, context: Tensor) -> list[Tensor]:
        """Returns the states, the posterior's means and scales and, with a prior gate, the prior's means and scales."""
        encoder_input = torch.cat([x, 1 - mask, context[..., 1:]], -1)
        encodings = self.encoder(encoder_input.flip(0))[0].flip(0)
        state = x.new_zeros(x.shape[1], self.shape.state_size)
        rows = x if self.has_prior_gate else self.row_projection(encoder_input)
        noises = torch.randn(len(x), *state.shape, device=x.device)
        context_terms = self.context_projection(context)
        steps = []
        for context_term, encoding, row, row_mask, noise in zip(
            context_terms.unbind(), encodings.unbind(), rows.unbind(), mask.unbind(), noises, strict=True
        ):
            terms = torch.addmm(context_term, state, self.state_projection.weight.T)
            combiner, *other_terms = terms.split(self.split_sizes, -1)
            posterior = self.posterior_head((combiner.tanh() + encoding) / 2)
            mean, raw_scale, *gate_logits = posterior.split(self.shape.state_size, -1)
            scale, prior = softplus(raw_scale) + MIN_SCALE, []
            if self.has_prior_gate:
                pre_activations, linear_term, imputed_row = other_terms
                prior_mean, prior_scale = prior = list(self.compute_prior(pre_activations, linear_term))
                mean, gate = mean + self.row_projection(imputed_row.lerp(row, row_mask)), gate_logits[0].sigmoid()
                mean, scale = mean.lerp(prior_mean, gate), scale.lerp(prior_scale, gate)
            else:
                mean = mean + row
            state = torch.addcmul(mean, scale, noise)
            steps.append((state, mean, scale, *prior))
        return [torch.stack(values) for values in zip(*steps, strict=True)]

    def compute_emission_loss(self, x: Tensor, mask: Tensor, inputs: Tensor) -> Tensor:
        activations = dropout(self.emission_layer_2(self.emission_layer_1(inputs).relu()).relu(), DROPOUT)
        location, *raw_scales = self.emission_head(activations).split(x.shape[-1], -1)
        location = location + self.emission_skip(inputs)
        if self.shape.is_binary:
            return binary_cross_entropy_with_logits(location, x, mask, reduction="sum")
        scale = softplus(raw_scales[0]) + MIN_SCALE
        return (mask * (((x - location) / scale).square() / 2 + scale.log())).sum()

    def forward(self, x: Tensor, mask: Tensor, context: Tensor) -> Tensor:
        """Returns the negative ELBO. Each argument has shape [step, sequence, column]."""
        states, mean, scale, *prior = self.sample_posterior(x, mask, context)
        if self.transition_projection is not None:
            inputs = torch.cat([nn.functional.pad(states[:-1], (0, 0, 0, 0, 1, 0)), context], -1)
            split_sizes = [self.shape.transition_hidden_size, self.shape.state_size]
            prior = list(self.compute_prior(*self.transition_projection(inputs).split(split_sizes, -1)))
        prior_mean, prior_scale = prior
        scale_ratio, z_score = scale / prior_scale, (mean - prior_mean) / prior_scale
        kl_divergence = ((scale_ratio.square() + z_score.square() - 1) / 2 - scale_ratio.log()).sum()
        return kl_divergence + self.compute_emission_loss(x, mask, torch.cat([states, context[..., 1:]], -1))


def time_pytorch(shape: Shape, data: np.ndarray, device: str) -> float:
    model = Dmm(shape).to(device)
    x = torch.tensor(data[: shape.batch_size], dtype=torch.float32, device=device).transpose(0, 1).contiguous()
    mask, context = torch.ones_like(x), x.new_ones(*x.shape[:2], 1 + TIME_FEATURE_COUNT)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def run_step() -> None:
        optimizer.zero_grad()
        model(x, mask, context).backward()
        optimizer.step()

    return measure_call_seconds(run_step, device)


def time_trainer(shape: Shape, data: np.ndarray, expected_seconds: float, options: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory() as temp_directory:
        table_path, model_path = (str(Path(temp_directory, name)) for name in ("table.csv", "model.safetensors"))
        create_table(data).to_csv(table_path)
        flags = f"--family dmm --preset {shape.preset} --holdout 0 --batch {shape.batch_size} --dropout {DROPOUT}"
        flags += f" --series series --time step --device {options.device} --threads {options.threads}"
        command = [options.trainer, "train", table_path, "-o", model_path, *flags.split()]
        return measure_marginal_seconds(command, "--epochs", BATCHES_PER_EPOCH * expected_seconds) / BATCHES_PER_EPOCH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainer", default="target/release/trainer")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for name, shape in SHAPES.items():
        data_shape = (BATCHES_PER_EPOCH * shape.batch_size, shape.sequence_length, shape.channel_count)
        data = np.random.RandomState(0).randn(*data_shape)
        data = (data > 1.7).astype(int) if shape.is_binary else data.cumsum(axis=1)
        durations = []
        for thread_count in sorted({1, options.threads}):  # Small shapes are often faster on one thread.
            torch.set_num_threads(thread_count)
            durations.append(time_pytorch(shape, data / data.max(), "cuda" if options.device == "gpu" else "cpu"))
        pytorch_seconds = min(durations)
        trainer_seconds = time_trainer(shape, data, pytorch_seconds, options)
        timings = f"pytorch_ms={pytorch_seconds * 1e3:.4g} trainer_ms={trainer_seconds * 1e3:.4g}"
        print(f"{name} {timings} speedup={pytorch_seconds / trainer_seconds:.2f}", flush=True)


if __name__ == "__main__":
    main()
