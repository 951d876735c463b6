"""What this package can run on, on this machine."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass

from . import _core
from ._options import Path, spell_options, warn


@dataclass(frozen=True)
class BackendStatus:
    id: str
    description: str
    unavailable_reason: str | None
    """None if it can be used on this machine."""
    file: str | None
    """The plug-in, or None if it is built in."""


def list_backends(
    *, backend_path: Path | None = None, backend_options: Mapping[str, object] | None = None
) -> list[BackendStatus]:
    """The built-in backends, then the plug-ins in `backend_path`, then those that came with the package.

    Both arguments are as for load(), since a setting may tell a backend where its device is.
    """
    backends, problems = _core.backends(os.fsencode(backend_path or ""), spell_options(backend_options))
    warn(problems)
    return [BackendStatus(**fields) for fields in backends]
