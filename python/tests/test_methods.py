import ast
import inspect
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httomo_rs as ht
import numpy as np
from common import AXIS, DATA, PATH, RAW, SCAN, STEPS, TRANSMISSION, VOLUME, Case, command
from httomo_rs import _calls, _signatures
from numpy.testing import assert_array_equal

# What the methods have to be given.
NEEDED = {
    "center": AXIS,
    "angles": SCAN.angles,
    "flats": SCAN.flats,
    "algorithm": "gridrec",
    "iterations": 2,
    "recon_iterations": 1,
    "range": [0, 1],
    "glob_stats": [0, 1, 0.5, 9],
    "dif": 0.1,
    "overlap": 20,
    "side": "left",
    "tilt": 0.3,
    "coefficients": [1, 0.1],
    "axis": 1,
    "newshape": [40, 50],
}


class Methods(Case):
    def test_they_give_the_bits_of_a_pipeline(self):
        assert_array_equal(ht.run(STEPS, PATH).volume[...], VOLUME)

    def test_the_kind_of_values_is_found_as_in_a_pipeline(self):
        steps = ["flat_field", {"method": "correct_rings", "parameters": {"center": AXIS}}]
        corrected = ht.methods.correct_rings(TRANSMISSION, SCAN.angles, SCAN.flats, SCAN.darks, center=AXIS)
        assert_array_equal(corrected, ht.run(steps, PATH).volume[...])
        self.assertFalse(np.array_equal(corrected, TRANSMISSION))

    def test_every_method_gives_a_result_or_names_a_parameter(self):
        done = 0
        for module in (ht.methods, ht.methods.tomopy, ht.methods.httomolibgpu, ht.methods.httomolib):
            for name in module.__all__:
                function = getattr(module, name)
                parameters = inspect.signature(function).parameters.values()
                wanted = [own.name for own in parameters if own.default is own.empty or own.name == "iterations"]
                try:
                    result = function(DATA, **{own: NEEDED[own] for own in wanted if own in NEEDED})
                except ht.Error as error:
                    self.assertRegex(str(error), rf"{name}: .*(`\w+`|does not give|set it)")
                else:
                    self.assertIsInstance(result, (np.ndarray, dict, Path))
                    done += 1
        self.assertGreater(done, 100)

    def test_a_measure_gives_its_side_outputs(self):
        for data in (DATA, TRANSMISSION):
            found = ht.methods.find_center(data, SCAN.angles)
            self.assertAlmostEqual(found["cor"], AXIS, delta=0.3)
            self.assertFalse(any(name.startswith("/") for name in found))
        self.assertAlmostEqual(ht.methods.tomopy.find_center_vo(DATA, smin=-9, smax=9)["cor"], AXIS, delta=1)

    def test_any_layout_and_type_gives_the_same_and_stays_as_it_is(self):
        by_rows = np.ascontiguousarray(DATA.swapaxes(0, 1)).swapaxes(0, 1)
        unaligned = np.frombuffer(b" " + DATA.tobytes(), np.float32, offset=1).reshape(DATA.shape)
        for form in (by_rows, unaligned, np.asfortranarray(DATA), DATA.astype(">f8"), DATA[::-1].copy()[::-1]):
            assert_array_equal(ht.methods.reconstruct(form, list(SCAN.angles), center=np.float32(AXIS)), VOLUME)
            assert_array_equal(ht.methods.median_filter(form), ht.methods.median_filter(DATA))
            assert_array_equal(form, DATA)
        assert_array_equal(ht.methods.flat_field(RAW.astype(">u2"), SCAN.flats, SCAN.darks), TRANSMISSION)

    def test_only_the_result_takes_memory(self):
        script = """if True:
            import resource, numpy as np, httomo_rs as ht
            data = np.ones((400, 128, 1024), np.float32)
            before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            ht.methods.minus_log(data)
            print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / data.nbytes)"""
        self.assertLess(float(subprocess.check_output([sys.executable, "-c", script])), 1.25)

    def test_kept_tables_never_give_a_stale_result(self):
        def reconstruct(center=AXIS, angles=SCAN.angles, row=3):
            return ht.methods.reconstruct(DATA[:, row : row + 1], angles, center=center)[:, 0]

        for row in (3, 7, 3):
            assert_array_equal(reconstruct(row=row), VOLUME[:, row])
        for change in ({"center": AXIS + 1}, {"angles": -SCAN.angles}):
            self.assertFalse(np.array_equal(reconstruct(**change), reconstruct()))
        flat = SCAN.flats[0]
        first = ht.methods.flat_field(RAW, flat)
        flat *= 2
        np.testing.assert_allclose(ht.methods.flat_field(RAW, flat), first / 2, rtol=1e-6)

    def test_threads_may_call_at_once(self):
        with ThreadPoolExecutor(4) as pool:
            rows = pool.map(lambda row: ht.methods.reconstruct(DATA[:, [row]], SCAN.angles, center=AXIS), range(12))
        assert_array_equal(np.concatenate(list(rows), axis=1), VOLUME)

    def test_a_device_gives_nearly_the_same(self):
        for _ in range(2):
            result = ht.methods.minus_log(TRANSMISSION, device="opencl", threads=1)
            np.testing.assert_allclose(result, DATA, atol=1e-5)

    def test_errors_have_the_text_of_the_command(self):
        Path("p.yaml").write_text(
            "- method: standard_tomo\n- {method: reconstruct, parameters: {center: 9, filter: hamm}}"
        )
        error = self.refused("hann", ht.methods.reconstruct, DATA, SCAN.angles, center=9, filter="hamm")
        for line in str(error).splitlines():
            self.assertIn(line, command("check", "p.yaml").stderr)
        self.assertEqual(str(pickle.loads(pickle.dumps(error))), str(error))

    def test_mistakes_are_named(self):
        self.refused("Did you mean `center`", ht.methods.reconstruct, DATA, SCAN.angles, centre=AXIS)
        self.refused("`center` has to be given", ht.methods.reconstruct, DATA, SCAN.angles)
        self.refused("`flats` has to be given", ht.methods.flat_field, RAW)
        self.refused("90 angles", ht.methods.reconstruct, DATA, SCAN.angles[1:], center=AXIS)
        self.refused("must be a number", ht.methods.reconstruct, DATA, SCAN.angles, center=float("nan"))
        self.refused("the flats are 11 x 96", ht.methods.flat_field, RAW, SCAN.flats[:, 1:])
        self.refused("sinogram[:, None]", ht.methods.minus_log, DATA[0])
        self.refused("no values", ht.methods.minus_log, DATA[:0])
        self.refused("real numbers", ht.methods.minus_log, DATA * 1j)
        self.refused("`threads`", ht.methods.minus_log, DATA, threads=0)
        self.refused("`device`", ht.methods.minus_log, DATA, device="cuda")

    def test_warnings_point_at_the_caller(self):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            ht.methods.reconstruct(DATA, np.rad2deg(SCAN.angles), center=AXIS, iterations=3)
        self.assertEqual({(warning.category, warning.filename) for warning in caught}, {(ht.Warning, __file__)})
        for phrase in ("degrees", "`iterations` has no effect"):
            self.assertTrue(any(phrase in str(warning.message) for warning in caught), phrase)

    def test_control_c_ends_the_work_itself(self):
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        calls = [
            lambda: ht.methods.reconstruct(DATA, SCAN.angles, center=AXIS, algorithm="sirt", iterations=900000),
            lambda: ht.methods.total_variation_PD(VOLUME, iterations=1000000),
        ]
        for call in calls:
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            self.assertRaises(KeyboardInterrupt, call)
            time.sleep(1)
            before = resource.getrusage(resource.RUSAGE_SELF).ru_utime
            time.sleep(0.5)
            self.assertLess(resource.getrusage(resource.RUSAGE_SELF).ru_utime - before, 0.1)
        assert_array_equal(ht.methods.reconstruct(DATA, SCAN.angles, center=AXIS), VOLUME)

    def test_stubs_match_the_functions(self):
        for package in (None, *_signatures.PACKAGES):
            module = getattr(ht.methods, package) if package else ht.methods
            tree = ast.parse(_signatures.stub(_calls.declarations(), package))
            stubs = {own.name: own.args for own in tree.body if isinstance(own, ast.FunctionDef)}
            self.assertEqual(list(stubs), module.__all__)
            for name, arguments in stubs.items():
                names = [own.arg for own in arguments.args + arguments.kwonlyargs]
                self.assertEqual(names, list(inspect.signature(getattr(module, name)).parameters))
        self.assertIn("in µm", ht.methods.reconstruct.__doc__)


class Supplies(Case):
    def test_the_caller_can_say_what_the_values_are(self):
        harden = ht.methods.correct_hardening
        inside = harden(DATA[:, :, 40:60], coefficients=[1, 0.1], quantity="attenuation")
        assert_array_equal(inside, harden(DATA, coefficients=[1, 0.1])[:, :, 40:60])
        self.refused("minus_log", harden, DATA, coefficients=[1, 0.1], quantity="transmission")
        self.refused("`quantity` must be", harden, DATA, coefficients=[1, 0.1], quantity="density")

    def test_required_angles_cannot_be_none(self):
        self.refused("`angles` has to be given", ht.methods.correct_rings, DATA, None, center=AXIS)
