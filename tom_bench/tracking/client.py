"""Starting wandb quietly, and checking the login."""

import os
import re
import sys
from types import ModuleType

from tom_bench.errors import UsageError
from tom_bench.text import printable

OFFLINE_HINT = "or set WANDB_MODE=offline and send the results later with `tom-bench upload`"
# These describe one run, and wandb would force them on every run of the process.
ONE_RUN_VARIABLES = (
    *("WANDB_RUN_ID", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH", "WANDB_RESUME"),
    *("WANDB_NAME", "WANDB_TAGS", "WANDB_RUN_GROUP", "WANDB_JOB_TYPE"),
)


def import_wandb() -> ModuleType:
    for name in ONE_RUN_VARIABLES:
        os.environ.pop(name, None)
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    return wandb


def mode() -> str:
    """`online`, `offline` or `disabled`, from wandb's variables and settings files."""
    try:
        setting = import_wandb().setup().settings.mode
    except ValueError as error:
        raise UsageError(
            f"wandb refuses its settings. Check the WANDB_ variables.\n{describe(error)}"
        ) from None
    return {"dryrun": "offline", "run": "online", "shared": "online"}.get(setting, setting)


def log_in(hint: str = OFFLINE_HINT) -> None:
    """Raise UsageError if there is no key, or the server rejects it. A server that is down is no error."""
    wandb = import_wandb()
    advice = f"Run `wandb login` or set WANDB_API_KEY, {hint}."
    try:
        found = wandb.login(prompt=False, verify=True)
    except wandb.errors.AuthenticationError as error:
        if re.search(r" 401\b|unauthorized|invalid credentials|not logged in", str(error).lower()):
            raise UsageError(f"W&B rejected the API key. {advice}") from None
        # The same error stands for a malformed key and a server that is down. Only the first recurs here.
        try:
            found = wandb.login(prompt=False, verify=False)
        except wandb.errors.AuthenticationError:
            raise UsageError(f"{describe(error)}\n{advice}") from None
    if not found:
        raise UsageError(f"No W&B API key was found. {advice}")


def describe(error: object) -> str:
    """One short line. It never holds the key, even if a server or a proxy echoes the request."""
    text = " ".join(str(error).split()) or type(error).__name__
    keys = [os.environ.get("WANDB_API_KEY")]
    if setup := sys.modules.get("wandb.sdk.wandb_setup"):
        keys.append(getattr(setup.singleton().settings_if_loaded, "api_key", None))
    for key in filter(None, keys):
        text = text.replace(key, "[key]")
    return printable(text)[:300]
