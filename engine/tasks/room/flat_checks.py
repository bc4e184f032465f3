"""Checks that the trials of a phase with `display: flat` can be drawn as they are logged."""

from wuglab.engine.sampling.phase_plan import PhasePlan


def check_flat_display(plan: PhasePlan) -> None:
    """Raise an InputError if an object of `plan` can be other than a picture, or has a `size` or a `place`."""
    catalogue = plan.resources.catalogue
    cause = f'phase "{plan.phase.name}" has display: flat'
    for sampler in plan.samplers:
        create_error = sampler.bindings.get_error_factory()
        for object_index in (*sampler.fixed_positions, *sampler.landmarks):
            name = sampler.object_names[object_index]
            raise create_error(f"{name} has a place, and {cause}, which puts pictures in rows. Remove place.")
        for rule in sampler.rules:
            name = sampler.object_names[rule.object_index]
            if rule.attribute == "size":
                raise create_error(
                    f"{name} has a size, and {cause}, which shows pictures pixel for pixel. "
                    "Remove size, and give each size a separate picture."
                )
            if rule.attribute == "shape" and rule.candidates:
                codes = rule.candidates.codes
                for code in codes[~catalogue.is_card[codes]]:
                    raise create_error(
                        f'{name} can be "{catalogue.labels["shape"][code]}", which is not a picture, and {cause}. '
                        "Draw its shape from pictures, or use display: room."
                    )
