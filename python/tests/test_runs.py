import dataclasses
import functools
import gc
import os
import re
from pathlib import Path

import httomo_rs as ht
import numpy as np
import tifffile
from common import AXIS, DATA, PATH, RAW, SCAN, STEPS, VOLUME, Case
from numpy.testing import assert_array_equal

IN_MEMORY = ht.Scan(RAW, angles=SCAN.angles, flats=SCAN.flats[:], darks=SCAN.darks[:], pixel_size=2.5)


class Scans(Case):
    def test_indexing_gives_what_numpy_does(self):
        keys = np.s_[5, -1, 3:40:7, ::-1, 9:2, [7, 2, 7], ..., None], np.s_[:, 4], np.s_[..., 80:3:-5], np.s_[1, 2, 3]
        for key in (*keys[0], *keys[1:], np.s_[:, None, RAW[0, :, 0] % 2 == 0], np.s_[:, :, 5:5]):
            assert_array_equal(SCAN.projections[key], RAW[key], strict=True)
        for key in (91, np.s_[0, 0, 0, 0], np.s_[..., ...]):
            self.assertRaises(IndexError, SCAN.projections.__getitem__, key)

    def test_the_loader_takes_its_parameters(self):
        scan = ht.open(PATH, preview={"detector_y": {"start": 2, "stop": 5}}, darks="ignore")
        assert_array_equal(scan.projections, RAW[:, 2:5])
        self.assertIsNone(scan.darks)
        self.assertEqual(ht.run(STEPS, scan).volume.shape, (96, 3, 96))
        self.refused("absent.nxs", ht.open, "absent.nxs")
        self.refused("Did you mean `preview`", ht.open, PATH, prevew=1)

    def test_a_changed_copy_of_an_opened_scan_is_run_as_changed(self):
        turned = ht.run(STEPS, dataclasses.replace(SCAN, angles=-SCAN.angles)).volume[...]
        assert_array_equal(turned, ht.methods.reconstruct(DATA, -SCAN.angles, center=AXIS))


class Runs(Case):
    def test_a_file_runs_with_settings_and_progress(self):
        Path("p.yaml").write_text(
            "[{method: standard_tomo}, {method: flat_field}, {method: minus_log},\n{method: reconstruct}]"
        )
        self.refused("line 2: reconstruct: `center` is not given", ht.run, "p.yaml", PATH)
        seen = []
        run = ht.run(
            "p.yaml", IN_MEMORY, "out", set={"reconstruct.center": AXIS}, progress=lambda *now: seen.append(now)
        )
        assert_array_equal(run.volume[:, 2], VOLUME[:, 2])
        self.assertEqual((run.results["status"], run.folder.parent.name, seen[-1][1:]), ("finished", "out", (12, 12)))
        self.assertIn("The volume", run._repr_html_())

    def test_functions_are_steps(self):
        factor, seen = 2, []

        @ht.method(pattern="projection")
        def note(data):
            seen.append(data)
            return data

        def centred(data, weight):
            return data - weight * data.mean(axis=0)

        steps = ["flat_field", ht.methods.minus_log, note, lambda data: data * factor]
        steps.append({"method": centred, "pattern": "sinogram", "parameters": {"weight": 0.5}})
        np.testing.assert_allclose(ht.run(steps, IN_MEMORY).volume[...], centred(2 * DATA, 0.5), atol=1e-5)
        assert_array_equal(np.concatenate(seen), DATA)

    def test_a_function_that_needs_a_pattern_is_refused_without_one(self):
        for function in (lambda data: data - data.mean(axis=0), lambda data: data / DATA[0]):
            self.refused("has no `pattern`", ht.run, ["flat_field", function], PATH)

    def test_a_function_s_exception_is_the_cause_and_nothing_stays_open(self):
        def fails(data):
            raise KeyError("the sample")

        ht.run(STEPS, PATH)
        before = len(os.listdir("/proc/self/fd"))
        for _ in range(10):
            self.assertIsInstance(self.refused("the sample", ht.run, [fails], PATH).__cause__, KeyError)
        gc.collect()
        self.assertLess(len(os.listdir("/proc/self/fd")), before + 10)

    def test_the_tour_works(self):
        page = (Path(__file__).parents[2] / "docs/python.md").read_text()
        os.symlink(PATH, "scan.nxs")
        os.symlink(Path(__file__).parents[2] / "pipelines", "pipelines")
        names = {}
        for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(block, names)  # noqa: S102
        self.assertEqual(names["run"].results["status"], "finished")
        for name in re.findall(r"`(?:ht\.)?methods\.([\w.]+)", page):
            self.assertTrue(eval(f"ht.methods.{name}"))


class Viewers(Case):
    def test_an_ome_tiff_has_the_voxels_and_their_size_and_loads_again(self):
        box = ht.methods.crop(VOLUME, x={"start": 3}, z={"start": 2, "stop": 7})
        path = ht.methods.save_volume(box, format="tiff", voxel_size=[3, 2, 1.5], value_units="<µ>")
        with tifffile.TiffFile(path) as file:
            self.assertTrue(file.is_bigtiff and file.is_ome)
            assert_array_equal(file.asarray(), VOLUME[:, 2:7, 3:].swapaxes(0, 1))
            image = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        self.assertEqual([image["Pixels"][f"PhysicalSize{axis}"] for axis in "ZYX"], [3, 2, 1.5])
        self.assertIn("<µ>", image["Description"])
        assert_array_equal(ht.open(path).projections, box)

    def test_slices_are_calibrated_for_fiji(self):
        last = {"method": "rescale", "parameters": {"range": [-0.01, 0.5], "bits": 16}}
        run = ht.run([*STEPS, last, "save_to_images"], IN_MEMORY)
        with tifffile.TiffFile(run.folder / "images16bit_tif/00004.tif") as file:
            tags, values = file.imagej_metadata, file.asarray()
            np.testing.assert_allclose(file.pages[0].resolution, [1 / 2.5] * 2)
        self.assertEqual((tags["unit"], tags["spacing"], tags["cf"]), ("micron", 2.5, 0))
        np.testing.assert_allclose(tags["c0"] + tags["c1"] * values, VOLUME[:, 4].clip(-0.01), atol=1e-5)


class Functions(Case):
    def test_a_ufunc_and_a_partial_of_a_method_are_steps(self):
        last = functools.partial(ht.methods.reconstruct, center=AXIS)
        assert_array_equal(ht.run([*STEPS[:2], np.positive, last], PATH).volume, ht.run(STEPS, PATH).volume)

    def test_a_threshold_from_the_block_needs_a_pattern(self):
        steps = ["flat_field", lambda data: np.where(data > data.mean() + 3 * data.std(), 0, data)]
        self.refused("depends on how the data is cut", ht.run, steps, PATH)
