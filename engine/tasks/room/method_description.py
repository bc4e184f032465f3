"""The methods text of a room phase."""

from wuglab.common.text_formatting import format_identifier, format_list
from wuglab.protocols.models.conditions import Condition
from wuglab.protocols.models.room_phases import Reward, RoomPhase


def describe_step_procedure(phase: RoomPhase, condition: Condition) -> str | None:
    """Return a clause on what the subject did in `phase`, or None if each trial was one choice among options."""
    if phase.yoke:
        choice = "pointing" if phase.is_pointing else "walking"
        return f"the subject responded as each logged trial required, and chose among any objects by {choice}"
    stages = [stage for stage in condition.timeline.list_stages(include_probes=True) if stage.phase == phase]
    trial_types = [stage.trials[name] for stage in stages for name, weight in phase.trials.items() if weight]
    kinds = {step.response_kind for trial_type in trial_types for step in trial_type.list_steps()}
    has_steps = any(trial_type.sequence or len(trial_type.steps) > 1 for trial_type in trial_types)
    if not has_steps and kinds <= {"options"}:
        return None
    actions = {
        "options": "pointing at an object" if phase.is_pointing else "walking to an object",
        "keys": "choosing a label",
        "scale": "giving a rating",
    }
    displays = "a series of displays" if has_steps else "one display"
    responses = format_list(action for kind, action in actions.items() if kind in kinds)
    return f"the subject viewed {displays}, and responded by {responses}"


def describe_material(phase: RoomPhase) -> str:
    """Return a noun phrase for the trials of `phase` and their order."""
    if phase.yoke:
        source = phase.yoke.condition or phase.yoke.run or "its own condition"
        return f"the logged trials of the same replicate in {source}"
    is_weighted = len(set(phase.trials.values())) > 1
    ratio = f" in the ratio {':'.join(map(str, phase.trials.values()))}" if is_weighted else ""
    if phase.order == "fixed":
        order = "in a fixed order"
    elif phase.until or phase.staircase:
        order = "drawn at random"
    else:
        order = f"shuffled and balanced over {phase.balance}"
    return f"{format_list(map(format_identifier, phase.trials))} trials{ratio}, {order}"


def describe_display(phase: RoomPhase) -> str:
    """Return a sentence on how the objects of `phase` are presented."""
    if phase.is_flat:
        return (
            f"Pictures were shown flat on a plain background (#{bytes(phase.background).hex()}), with no room, "
            "and were reduced only where they did not fit."
        )
    return (
        "Objects stood in a three-dimensional room, which was rendered with OpenGL from the subject's viewpoint. "
        "Any options stood in a row in front of the subject, unless their trial type gave them a position."
    )


def describe_trial_rules(phase: RoomPhase) -> list[str]:
    """Return sentences on the display, reward, withheld items, run limit and staircase of `phase`."""
    sentences = []
    if phase.is_flat:
        sentences.append("Its pictures were shown flat.")
    if phase.scenes == "shared":
        order = "in the same order" if phase.order == "fixed" else "each in a different order"
        sentences.append(f"Within a condition, all subjects saw the same scenes, {order}.")
    if phase.is_learning:
        sentences.append(_describe_reward(phase.reward) if phase.feedback else "There was no feedback.")
    if phase.never_shows:
        withheld = format_list(f"“{format_identifier(name)}”" for name in phase.never_shows)
        sentences.append(f"It withheld {withheld}.")
    if phase.in_a_row:
        key = format_identifier(phase.in_a_row.of)
        sentences.append(f"At most {phase.in_a_row.at_most} trials in a row had the same {key}.")
    if phase.staircase:
        staircase = phase.staircase
        sentences.append(f"A {staircase.down}-down, {staircase.up}-up staircase ran over {staircase.over}.")
    return sentences


def _describe_reward(reward: Reward) -> str:
    text = (
        f"The reward was {reward.correct:g} for a correct response, {reward.wrong:g} for an error and "
        f"{reward.timeout:g} for a time-out"
    )
    if reward.noise:
        text += f", with the first two swapped on {100 * reward.noise:g}% of trials"
    return f"{text}.".replace(" -", " −")
