"""The files by which Linux describes a container's limits, for proclimits to read in place of the real."""

import os

import proclimits


def imitate(patch, folder, memory=None, used=0, quota=None, visible=64):
    """Cgroup v2, with the limits on the group above the process's own. `patch` is like `setattr`."""
    pod = folder / "cgroup" / "pod"
    (pod / "container").mkdir(parents=True, exist_ok=True)
    for group, limit, cores in [(pod, memory, quota), (pod / "container", None, None)]:
        (group / "cgroup.controllers").write_text("cpu memory\n")
        (group / "memory.max").write_text(f"{limit or 'max'}\n")
        (group / "memory.current").write_text(f"{used}\n")
        (group / "memory.stat").write_text("inactive_file 0\nfile_dirty 0\nfile_writeback 0\n")
        (group / "cpu.max").write_text(f"{round(cores * 100_000) if cores else 'max'} 100000\n")
        (group / "cpu.stat").write_text("usage_usec 0\n")
    (pod.parent / "cgroup.controllers").write_text("cpu memory\n")
    for name, text in {
        "_PROC_SELF_CGROUP": "0::/pod/container\n",
        "_PROC_SELF_MOUNTINFO": f"30 23 0:26 / {pod.parent} rw - cgroup2 cgroup2 rw\n",
        "_SYS_CPU_ONLINE": f"0-{visible - 1}\n",
    }.items():
        (folder / name).write_text(text)
        patch(proclimits._cgroup, name, folder / name)
    patch(os, "sched_getaffinity", lambda _: set(range(visible)))
    proclimits.clear_cache()
