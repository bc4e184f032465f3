"""The A3C agent as a subject. It acts in a batch of rooms, and backpropagates through the same forward passes."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wuglab.common.errors import InputError
from wuglab.subjects.a3c.loss import compute_advantages, compute_total_loss
from wuglab.subjects.a3c.network import A3CNetwork, NetworkOutput, normalise_frames
from wuglab.subjects.a3c.optimiser import Optimiser
from wuglab.subjects.a3c.settings import A3CSettings
from wuglab.subjects.a3c.spec import find_label_count_error
from wuglab.subjects.base import Briefing, Feedback, State, Subject, View
from wuglab.subjects.checkpoint_names import get_stored_name
from wuglab.subjects.devices import prepare_device

_MASKED_LOGIT = -1e4  # its probability underflows to zero, and unlike -inf its entropy term is not NaN


class RolloutStep(NamedTuple):
    """One step of the active rooms. The first axis of every field is the batch."""

    room_indices: np.ndarray
    log_policy: Tensor
    value: Tensor
    actions: np.ndarray


class A3CAgent(Subject):
    """Advantage actor-critic (Mnih et al., 2016), with one update every `unroll` steps."""

    Settings = A3CSettings
    settings: A3CSettings

    def __init__(self, settings: A3CSettings, seed: int) -> None:
        super().__init__(settings, seed)
        prepare_device(settings.device)
        self.resolution = settings.resolution
        self.rooms = settings.rooms
        self.worker_count = settings.workers
        self.network = A3CNetwork(settings, seed).to(settings.device)
        self.optimiser = Optimiser(dict(self.network.named_parameters()), settings)
        self.vocabulary: dict[str, int] = {}
        self.recurrent_state = torch.zeros(settings.rooms, 2, settings.hidden, device=settings.device)
        self.trained_step_count = torch.zeros((), dtype=torch.int64)
        self.rollout_steps: list[RolloutStep] = []
        self.rollout_rewards: list[np.ndarray] = []
        self.rollout_ended: list[np.ndarray] = []
        self.attention_totals = np.zeros((0, len(settings.channels)))
        """(instructions, layers): the summed attention of a test. It stays zero while the agent learns."""

    def begin(self, briefing: Briefing) -> None:
        # The trials of a yoked phase are unknown to `check`.
        if message := find_label_count_error(max((len(entry.labels) for entry in briefing.formats), default=0)):
            raise InputError(f"subjects.kind: {message}")
        self.briefing = briefing
        self.task_settings = self.settings.resolve_for_task(briefing.task)
        sentences = [[] if self.settings.encoder == "none" else text.split() for text in briefing.instructions]
        self.extend_vocabulary([token for sentence in sentences for token in sentence])
        max_length = max(1, *map(len, sentences))
        self.token_ids = np.zeros((len(sentences), max_length), np.int64)
        for row, sentence in zip(self.token_ids, sentences):
            row[: len(sentence)] = [self.vocabulary[token] for token in sentence]
        # Only a disposable copy takes a test, so totals that are not zero were restored from inside this block.
        if not self.attention_totals.any():
            self.attention_totals = np.zeros((len(sentences), len(self.settings.channels)))

    def extend_vocabulary(self, tokens: list[str]) -> None:
        """Add an embedding row for each of `tokens` that is not in the vocabulary."""
        unseen_tokens = [token for token in dict.fromkeys(tokens) if token not in self.vocabulary]
        if not unseen_tokens:
            return
        first_id = len(self.vocabulary) + 1  # 0 is padding
        self.vocabulary |= {token: token_id for token_id, token in enumerate(unseen_tokens, first_id)}
        rows = np.stack([self._sample_embedding(token) for token in unseen_tokens])
        self.optimiser.append_parameter_rows("word_embeddings", self.to_tensor(rows))

    def _sample_embedding(self, token: str) -> np.ndarray:
        """Draw an initial embedding, seeded by (self.seed, token) so that the order of arrival has no effect."""
        rng = np.random.default_rng([self.seed, *blake2b(token.encode(), digest_size=8).digest()])
        return rng.normal(0, self.settings.embed_init, self.settings.embedding).astype(np.float32)

    def to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.settings.device)

    def compute_outputs(self, view: View, rows: slice = slice(None), images: Tensor | None = None) -> NetworkOutput:
        """Run the network on `view`, from a zero recurrent state in the rooms where a trial starts.

        Args:
            view: The observations.
            rows: The rows of `view` that form the batch.
            images: (batch, 3, resolution, resolution) normalised input to use instead of `view.frames`.
        """
        is_continuing = self.to_tensor(~view.first[rows])
        recurrent_state = self.recurrent_state[self.to_tensor(view.rooms[rows])] * is_continuing[:, None, None]
        if images is None:
            images = normalise_frames(view.frames[rows], self.settings.device)
        token_ids = self.to_tensor(self.token_ids[view.instruction[rows]])
        with torch.autocast(recurrent_state.device.type, torch.bfloat16, enabled=self.settings.precision == "bf16"):
            return self.network(images, token_ids, recurrent_state)

    def respond(self, view: View) -> np.ndarray:
        with torch.set_grad_enabled(self.briefing.learning):
            output = self.compute_outputs(view)
            # The recurrent state of a pointing trial of one step is never read.
            if self.briefing.task != "point" or self.briefing.has_steps:
                room_indices = self.to_tensor(view.rooms)
                self.recurrent_state = self.recurrent_state.index_copy(0, room_indices, output.recurrent_state)
            log_policy = output.logits.masked_fill(self.to_tensor(~view.allowed), _MASKED_LOGIT).log_softmax(1)
        actions = _sample_actions(log_policy.detach().cpu().numpy(), view.allowed, view.rng)
        if self.briefing.learning:
            self.rollout_steps.append(RolloutStep(view.rooms, log_policy, output.value, actions))
            self.is_ready = False
        elif output.attention:
            layer_totals = torch.stack([weights.float().sum((1, 2)) for weights in output.attention], 1)
            np.add.at(self.attention_totals, view.instruction, layer_totals.cpu().numpy())
        return actions

    def feedback(self, feedback: Feedback) -> None:
        self.rollout_rewards.append(feedback.reward)
        self.rollout_ended.append(feedback.ended)
        is_block_finished = len(feedback.next.rooms) == 0
        # Trials with steps start together, and the update waits for their end so that gradients reach the first step.
        cuts_trials = self.briefing.has_steps and not feedback.next.first.all()
        if is_block_finished or (len(self.rollout_steps) >= self.task_settings.unroll and not cuts_trials):
            self.update_parameters(feedback.next)
            self.rollout_steps = []
            self.rollout_rewards = []
            self.rollout_ended = []
            self.recurrent_state = self.recurrent_state.detach()
            self.is_ready = True

    def update_parameters(self, next_view: View) -> None:
        """Take one optimiser step on the rollout. `next_view` is the observation after its last step."""
        settings = self.task_settings
        values = torch.cat([step.value for step in self.rollout_steps])
        advantages = self._estimate_advantages(values.detach().cpu().numpy(), next_view)
        loss = compute_total_loss(
            torch.cat([step.log_policy for step in self.rollout_steps]),
            values,
            self.to_tensor(np.concatenate([step.actions for step in self.rollout_steps])),
            self.to_tensor(advantages.astype(np.float32)),
            settings.value_cost,
            settings.entropy_cost,
        )
        loss_scale = settings.gradient_scale
        if settings.loss == "mean":
            # Dividing by the size of a full rollout keeps a block's last, partial rollout from being overweighted.
            loss_scale /= max(settings.unroll, len(self.rollout_steps)) * self.rooms
        learning_rate = settings.learning_rate
        if settings.anneal_steps:
            learning_rate *= max(0, 1 - int(self.trained_step_count) / settings.anneal_steps)
        self.optimiser.step(loss * loss_scale, learning_rate)
        self.trained_step_count += len(values)

    def _estimate_advantages(self, flat_values: np.ndarray, next_view: View) -> np.ndarray:
        """Return one advantage for each of `flat_values`, which are the rollout's values concatenated over steps."""
        step_count = len(self.rollout_steps)
        step_indices = np.repeat(np.arange(step_count), [len(step.room_indices) for step in self.rollout_steps])
        room_indices = np.concatenate([step.room_indices for step in self.rollout_steps])
        values = np.zeros((step_count + 1, self.rooms), np.float32)
        values[step_indices, room_indices] = flat_values
        rewards = np.zeros((step_count, self.rooms), np.float32)
        rewards[step_indices, room_indices] = np.concatenate(self.rollout_rewards)
        ended = np.ones((step_count, self.rooms), bool)
        ended[step_indices, room_indices] = np.concatenate(self.rollout_ended)
        if not next_view.first.all():
            # Bootstrap the returns of unfinished trials.
            with torch.no_grad():
                values[-1, next_view.rooms] = self.compute_outputs(next_view).value.cpu().numpy()
        advantages = compute_advantages(rewards, values, ended, self.task_settings.discount, self.task_settings.trace)
        return advantages[step_indices, room_indices]

    def _get_checkpoint_tensors(self) -> dict[str, Tensor]:
        """Return the parameters, optimiser statistics and step count by their stored names, without copying."""
        groups = {"weights": self.optimiser.parameters, **self.optimiser.statistics}
        tensors = {
            f"{group_name}/{get_stored_name(name)}": tensor
            for group_name, group in groups.items()
            for name, tensor in group.items()
        }
        return tensors | {"steps": self.trained_step_count}

    def state(self) -> State:
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in self._get_checkpoint_tensors().items()}
        state = {"tensors": arrays, "vocabulary": list(self.vocabulary), "memory": self.recurrent_state.cpu().numpy()}
        if self.attention_totals.any():
            state["attention_totals"] = self.attention_totals
        return state

    @torch.no_grad()
    def restore(self, state: State) -> None:
        self.extend_vocabulary(state["vocabulary"])
        for name, tensor in self._get_checkpoint_tensors().items():
            tensor.copy_(torch.from_numpy(state["tensors"][name]))
        if len(state["memory"]) == self.rooms:
            self.recurrent_state = self.to_tensor(state["memory"].copy())
        if "attention_totals" in state:
            self.attention_totals = state["attention_totals"].copy()

    def share_memory(self) -> None:
        for tensor in self._get_checkpoint_tensors().values():
            tensor.share_memory_()

    def get_recordings(self, name: str) -> dict[str, dict[str, np.ndarray]]:
        if name == "embeddings":
            embeddings = self.network.word_embeddings.detach().cpu().numpy()
            return {name: {token: embeddings[token_id] for token, token_id in self.vocabulary.items()}}
        layer_fractions = {
            instruction: totals / totals.sum()
            for instruction, totals in zip(self.briefing.instructions, self.attention_totals)
            if totals.any()
        }
        if not layer_fractions:
            return {}
        location_counts = np.array([layer.output_size**2 for layer in self.settings.layers])
        return {name: layer_fractions, "locations": {"": location_counts}}


def _sample_actions(log_policy: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample one `allowed` action for each row of `log_policy` (batch, actions) by the Gumbel-max method."""
    if not np.isfinite(log_policy).all():
        raise FloatingPointError("the agent diverged: its policy is not finite. Lower learning_rate")
    return np.where(allowed, log_policy + rng.gumbel(size=log_policy.shape), -np.inf).argmax(1)
