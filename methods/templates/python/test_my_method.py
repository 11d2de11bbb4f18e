import unittest

import numpy as np
from my_method import my_method

DATA = np.random.default_rng(0).random((30, 6, 40), dtype=np.float32)


class Test(unittest.TestCase):
    def test_the_result_does_not_depend_on_the_split(self):
        blocks = [my_method(block.copy()) for block in np.split(DATA, [1, 4], axis=1)]
        np.testing.assert_array_equal(np.concatenate(blocks, axis=1), my_method(DATA.copy()))

    def test_no_mean_is_left(self):
        np.testing.assert_allclose(my_method(DATA.copy(), weight=1).mean(axis=0), 0, atol=1e-6)
