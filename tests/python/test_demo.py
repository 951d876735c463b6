import subprocess

from tool import DEMO, PROGRAM


def test_demo_classifies_every_picture():
    done = subprocess.run([DEMO / "run.sh", PROGRAM], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    count = len(list(DEMO.glob("pictures/*.npy")))
    assert done.stdout.endswith(f"{count} of {count} pictures classified correctly\n")
