"""What a daemon says of itself. The fields are those of the structs in gpuq.h."""

from dataclasses import dataclass

from gpuq import _display


@dataclass(frozen=True)
class Rank:
    rank: int
    pid: int
    host: str
    device: str
    computes: bool


@dataclass(frozen=True)
class AbsentHost:
    host: str
    workers: int
    reason: str


@dataclass(frozen=True)
class Usage:
    user: str
    device_seconds: float
    memory_bytes: int
    arrays: int
    head_memory_bytes: int
    connections: int
    jobs_active: int
    jobs_done: int
    jobs_failed: int


@dataclass(frozen=True, repr=False)
class Status:
    address: str
    user: str
    admin: bool
    tls: bool
    draining: bool
    degraded: bool
    version: str
    backend: str
    backend_reason: str
    bulk_path: str
    workers: int
    uptime_seconds: float
    connections: int
    jobs_active: int
    jobs_done: int
    jobs_failed: int
    compiles: int
    restarts: int
    free_memory_bytes: int
    free_disk_bytes: int
    total_disk_bytes: int
    max_sweep_items: int
    ranks: tuple[Rank, ...]
    absent_hosts: tuple[AbsentHost, ...]
    usage: tuple[Usage, ...]

    def _facts(self) -> dict[str, str]:
        state = "draining" if self.draining else "degraded" if self.degraded else "ready"
        reason = self.backend_reason and f" ({self.backend_reason})"
        workers = [f"{rank.device} on {rank.host}" for rank in self.ranks if rank.computes]
        workers += [f"absent: {absent.host} ({absent.reason})" for absent in self.absent_hosts]
        return {
            "daemon": f"{self.address}, version {self.version}, {state}",
            "user": self.user + (" (admin)" if self.admin else ""),
            "back end": self.backend + reason,
            "workers": "\n".join(workers),
            "memory": f"{_display.size(self.free_memory_bytes)} free",
            "jobs": f"{self.jobs_active} active, {self.jobs_done} done, {self.jobs_failed} failed",
        }

    def __repr__(self) -> str:
        return _display.facts_text("Status", self._facts())

    def _repr_html_(self) -> str:
        return _display.facts_html("Status", self._facts())


@dataclass(frozen=True)
class Device:
    """For a CPU worker, the fields from `compute_major` on are zero or empty."""

    rank: int
    host: str
    name: str
    threads: int
    total_memory_bytes: int
    free_memory_bytes: int
    compute_major: int
    compute_minor: int
    multiprocessors: int
    driver_version: int
    pci_bus: str


@dataclass(frozen=True)
class Job:
    id: int
    user: str
    kind: str
    summary: str
    started: bool
    age_seconds: float
    fraction: float
    """Negative where unknown."""
