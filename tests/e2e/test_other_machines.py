"""The CUDA back end on machines that the tests do not have, by way of the stand-in driver."""

import re
import subprocess

import pytest

from harness import GPUQD, DaemonFailed, clean_environment
from standin import (ALWAYS, DEVICE_UNAVAILABLE, ILLEGAL_ADDRESS, OUT_OF_MEMORY,
                     SYSTEM_DRIVER_MISMATCH, SYSTEM_NOT_READY, Gpu, StandIn)

SMALL_JOB = ["integrate", "x^5", "x=0:1", "--method", "gauss"]
LARGE = Gpu(arch=90)
SMALL = Gpu(arch=75, multiprocessors=1, shared_bytes=64 << 10, memory_bytes=256 << 20)


def assert_computes(daemon):
    assert daemon.ask(*SMALL_JOB)["value"] == pytest.approx(1 / 6, rel=1e-14)


def assert_merges_groups(daemon):
    daemon.ask("eval", "v", "n", "n=0:59999", "--no-persist")
    answer = daemon.ask("reduce", "sum(v)", "--by", "1000003*mod(v,3000)")
    assert answer["results"][0]["value"] == [570000 + 20 * key for key in range(3000)]


def places(daemon):
    return [int(device["pci_bus"].split(":")[1]) for device in daemon.ask("devices")["devices"]]


def refusal(daemon):
    with pytest.raises(DaemonFailed) as failure:
        daemon.start().stop()
    return str(failure.value)


def count_gpus(host, **variables):
    return subprocess.run([GPUQD, "--count-gpus"], capture_output=True, text=True,
                          env=clean_environment(host.folder) | host.env | variables)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    host = StandIn(tmp_path_factory.mktemp("mixed"), [LARGE, SMALL, LARGE])
    with host.running(3) as daemon:
        daemon.ask("eval", "v", "n", "n=0:59999", "--no-persist")
        yield host, daemon


def test_each_worker_takes_a_gpu_and_gets_code_for_its_kind(mixed):
    _, daemon = mixed
    assert places(daemon) == [0, 1, 2] and "share a GPU" not in daemon.log()
    assert_computes(daemon)


def test_cubature_on_several_workers_leaves_device_memory_alone(mixed):
    _, daemon = mixed
    answer = daemon.ask("integrate", "1/(1+x+y)^3", "x=0:9", "y=0:9", "--method", "cubature",
                        "--rtol", 1e-11)
    assert answer["value"] == pytest.approx((1 - 2 / 10 + 1 / 19) / 2, rel=1e-11)


def test_groups_are_merged_without_touching_device_memory(mixed):
    assert_merges_groups(mixed[1])


def test_shared_memory_is_sized_for_the_least_gpu(mixed):
    """These bins would fit in the first worker's shared memory, and not in the second's."""
    _, daemon = mixed
    answer = daemon.ask("reduce", "hist(v,0,68000,17000)")
    assert answer["results"][0]["value"] == [4] * 15000 + [0] * 2000


def test_a_failed_allocation_fails_only_its_job(mixed):
    host, daemon = mixed
    host.fail("cuMemAlloc", OUT_OF_MEMORY, ALWAYS, gpu=1)
    failure = daemon.run("eval", "w", "n", "n=0:2999999", "--no-persist")
    host.fail("cuMemAlloc", OUT_OF_MEMORY, 0)
    assert failure.returncode and re.search("rank 2 .*memory", failure.stderr), failure.stderr
    assert_computes(daemon)


def test_a_poisoned_context_names_its_rank(tmp_path):
    host = StandIn(tmp_path, [LARGE, LARGE])
    with host.running(2) as daemon:
        host.fail("kernel", ILLEGAL_ADDRESS, gpu=1)
        daemon.ask("doctor", "--reconnect", 0, exit=4)
        assert daemon.wait() != 0
        assert re.search("a GPU cannot go on: rank 2 .*ILLEGAL_ADDRESS", daemon.log())


# ---- A driver that fails ----

def test_a_passing_failure_is_not_zero_gpus(tmp_path):
    host = StandIn(tmp_path, [LARGE] * 8)
    host.fail("cuInit", SYSTEM_NOT_READY, times=3)
    assert count_gpus(host).stdout == "8\n" and host.failures_left("cuInit") == 0
    assert count_gpus(host, CUDA_VISIBLE_DEVICES="").stdout == "0\n"
    host.fail("cuInit", SYSTEM_DRIVER_MISMATCH, ALWAYS)
    failure = count_gpus(host)
    assert (failure.returncode, failure.stdout) == (1, "") and "MISMATCH" in failure.stderr


def test_workers_wait_for_the_driver_and_for_a_gpu_that_is_still_held(tmp_path):
    host = StandIn(tmp_path, [LARGE, LARGE])
    host.fail("cuInit", SYSTEM_NOT_READY, times=3)
    host.fail("cuDevicePrimaryCtxRetain", DEVICE_UNAVAILABLE, times=3)
    with host.running(2, backend="auto") as daemon:
        assert places(daemon) == [0, 1] and host.failures_left("cuDevicePrimaryCtxRetain") == 0


def test_a_broken_driver_is_no_reason_to_take_the_cpu(tmp_path):
    host = StandIn(tmp_path)
    host.fail("cuInit", SYSTEM_DRIVER_MISMATCH, ALWAYS)
    assert "DRIVER_MISMATCH" in refusal(host.daemon(0, backend="auto"))


# ---- The choice of device ----

def test_workers_that_see_different_gpus_still_take_one_each(tmp_path):
    """As when a scheduler deals ranks out to two sockets in turn, each with the GPUs near it."""
    show = 'CUDA_VISIBLE_DEVICES=$((OMPI_COMM_WORLD_RANK % 2)),$((OMPI_COMM_WORLD_RANK % 2 + 2))'
    host = StandIn(tmp_path, [LARGE] * 4)
    with host.running(4, rank_prefix=["sh", "-c", f'{show} exec "$@"', "sh"]) as daemon:
        assert sorted(places(daemon)) == [0, 1, 2, 3]
        assert_computes(daemon)


def test_workers_with_too_few_gpus_share_them_evenly_and_say_so(tmp_path):
    with StandIn(tmp_path, [LARGE, LARGE]).running(
            4, rank_prefix=["env", "-u", "OMPI_COMM_WORLD_LOCAL_RANK"]) as daemon:
        assert places(daemon) == [0, 1, 0, 1]
        assert re.search("warning: ranks 1 and 3 on .* share a GPU", daemon.log())


@pytest.mark.parametrize("visible, cards", [
    ({}, [1, 1, 0]),
    ({"CUDA_VISIBLE_DEVICES": ",".join(f"MIG-00000000-0000-0000-0000-{n:012}" for n in (2, 1))},
     [1, 1])], ids=["bare metal", "from a scheduler"])
def test_each_mig_instance_gets_a_worker(tmp_path, visible, cards):
    host = StandIn(tmp_path, [LARGE, Gpu(mig_of_card=1), Gpu(mig_of_card=1)])
    assert count_gpus(host, **visible).stdout == f"{len(cards)}\n"
    with host.running(len(cards), env=visible) as daemon:
        assert places(daemon) == cards and "share a GPU" not in daemon.log()


# ---- An MPI that was built for CUDA ----

@pytest.mark.parametrize("works", [False, pytest.param(True, marks=pytest.mark.slow)],
                         ids=["crashes", "works"])
def test_auto_leaves_an_unknown_transport_for_doctor_to_try(tmp_path, works):
    host = StandIn(tmp_path, [LARGE, LARGE])
    host.make_mpi_cuda_aware(reaches_devices=works)
    with host.running(2) as daemon:
        assert daemon.ask("status")["bulk_path"] == "host"
        [trial] = [finding for finding in daemon.ask("doctor")["findings"]
                   if finding["check"] == "direct path"]
        assert trial["verdict"] == ("fine" if works else "warning"), trial
        assert ("arrived whole" if works else "crashed") in trial["detail"]
        assert_merges_groups(daemon)


def test_the_direct_path_is_taken_when_asked_for(tmp_path):
    host = StandIn(tmp_path, [LARGE, LARGE])
    host.make_mpi_cuda_aware(reaches_devices=True)
    with host.running(2, config={"bulk_path": "device"}) as daemon:
        assert daemon.ask("status")["bulk_path"] == "device"
        assert_merges_groups(daemon)


@pytest.mark.slow
@pytest.mark.parametrize("module, transports, path", [
    ("libuct_cuda.so", "self,sm,cuda_copy", "device"), ("libuct_cuda.so", "self,sm", "host"),
    ("libother.so", "self,sm,cuda_copy", "host")])
def test_auto_trusts_ucx_with_its_cuda_module(tmp_path, module, transports, path):
    if "pml: ucx" not in subprocess.run(["ompi_info"], capture_output=True, text=True).stdout:
        pytest.skip("this Open MPI has no UCX")
    host = StandIn(tmp_path, [LARGE, LARGE])
    host.make_mpi_cuda_aware(reaches_devices=path == "device", library=module)
    with host.running(2, env={"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any",
                              "OMPI_MCA_pml_ucx_devices": "any", "UCX_TLS": transports}) as daemon:
        assert daemon.ask("status")["bulk_path"] == path
        assert_merges_groups(daemon)


# ---- NVRTC, the GPU and the driver ----

def test_a_gpu_newer_than_nvrtc_gets_an_older_cubin_or_ptx(tmp_path):
    host = StandIn(tmp_path, [Gpu(arch=103), Gpu(arch=130)], driver_version=14000)
    with host.running(2) as daemon:
        assert re.findall(r"capability (\S+), whose driver .* PTX", daemon.log()) == ["13.0"]


def test_an_older_nvrtc_is_found_for_an_older_gpu(tmp_path):
    host = StandIn(tmp_path, [Gpu(arch=70)], nvrtc_version=12040, nvrtc_archs=[70, 90])
    (host.folder / "libnvrtc.so.13").rename(host.folder / "libnvrtc.so.12")
    with host.running(0) as daemon:
        assert daemon.ask("status")["backend"] == "cuda"


@pytest.mark.parametrize("arch, driver, nvrtc, message", [
    (70, 13000, 13000, "NVRTC 13.0 .* capability 7.0 .* CUDA 13.0: it has dropped"),
    (90, 12080, 13000, "NVRTC 13.0 .* capability 9.0 .* CUDA 12.8: update the driver"),
    (130, 13000, 13020, "NVRTC 13.2 .* capability 13.0 .* CUDA 13.0: it can only make PTX"),
])
def test_a_mismatch_names_the_versions(tmp_path, arch, driver, nvrtc, message):
    host = StandIn(tmp_path, [Gpu(arch=arch)], driver_version=driver, nvrtc_version=nvrtc)
    config = {"nvrtc": str(host.folder / "libnvrtc.so.13")}
    assert re.search(message, refusal(host.daemon(0, backend="auto", config=config)))


def test_a_named_nvrtc_that_is_missing_is_an_error(tmp_path):
    daemon = StandIn(tmp_path).daemon(0, backend="auto", config={"nvrtc": "/no/libnvrtc.so"})
    assert "`nvrtc` cannot be loaded: /no/libnvrtc.so" in refusal(daemon)
