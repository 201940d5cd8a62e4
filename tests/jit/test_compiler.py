import shutil

from helpers import ROOT, run_python

SCRIPT = """
import numpy as np
from spacy_crf_ner.crf.transition_kernels import pack_blocks
print(pack_blocks(np.ones((3, 3)), 0.0, False, False)[0].shape[1])
"""


def test_kernel_cache_is_invalidated_by_constant_in_another_file(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "*.safetensors")
    package = shutil.copytree(
        ROOT / "spacy_crf_ner", tmp_path / "spacy_crf_ner", ignore=ignore
    )
    original_width = run_python("-c", SCRIPT, cwd=tmp_path).stdout
    with (package / "jit" / "constants.py").open("a") as file:
        file.write("LANE_COUNT *= 2\n")
    assert int(run_python("-c", SCRIPT, cwd=tmp_path).stdout) == 2 * int(original_width)
