"""Logs that mmdet's `analyze_logs` can read."""

from typing import Any

from mmengine.runner import LogProcessor

from mmgvps.registry import LOG_PROCESSORS


@LOG_PROCESSORS.register_module()
class PrefixedValidation(LogProcessor):
    """Stores validation scores as `val/NAME`. That tool tells their lines by the slash."""

    def get_log_after_epoch(
        self, runner: Any, batch_idx: int, mode: str, with_non_scalar: bool = False
    ) -> tuple[dict[str, Any], str]:
        values, text = super().get_log_after_epoch(runner, batch_idx, mode, with_non_scalar)
        return {f"val/{k}" if mode == "val" else k: v for k, v in values.items()}, text
