"""A stored model's scores, temperature and calibration were measured on its weights of then."""

from __future__ import annotations

import warnings

import msgspec

from ordfast.nn import OrdinalModel


def drop_stale_claims(model: OrdinalModel) -> None:
    """Remove what a loaded model says of itself that a change has made untrue.

    A score or a temperature that the caller has set since is theirs, and stays.
    """
    model.scores.pop("int8", None)  # Of an encoder that an export doesn't write.
    if model.calibration:
        model.calibration = msgspec.structs.replace(model.calibration, familiar_limit_int8=None)
    origin = model.origin
    if origin is None:
        return
    stored, dropped = origin.spec, []
    if model.fingerprint() != origin.fingerprint:
        if model.head.temperature == stored.temperature != 1.0:
            model.head.temperature = 1.0
            dropped.append("temperature")
        model.training_record = {
            **{k: v for k, v in model.training_record.items() if stored.training.get(k) != v},
            "changed_from": {"model_id": origin.model_id, "training": stored.training},
        }
    elif (model.head.temperature, tuple(model.grades)) == (stored.temperature, stored.grades):
        return
    for name in [name for name, score in model.scores.items() if stored.scores.get(name) == score]:
        del model.scores[name]
        dropped.append(f"{name} scores")
    if model.calibration is not None:
        model.calibration = model.familiar = None
        dropped.append("calibration")
    if dropped:
        warnings.warn(
            f"the model has changed since it was loaded, so it is exported without its "
            f"{', '.join(dropped)}: `ordfast eval` and `ordfast calibrate` measure them again",
            stacklevel=3,
        )
