"""What the tests share: a simulated scan, and a working folder for each test."""

import os
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import httomo_rs as ht

COMMAND = os.environ.get("HTTOMO_RS", "httomo-rs")
FOLDER = tempfile.TemporaryDirectory()
PATH = Path(FOLDER.name) / "scan.nxs"
AXIS = 51.0
STEPS = ["flat_field", "minus_log", {"method": "reconstruct", "parameters": {"center": AXIS}}]


def command(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)


command("simulate", PATH, "--angles=91", "--rows=12", "--columns=96", "--zingers=0").check_returncode()
SCAN = ht.open(PATH)
RAW = SCAN.projections[:]
TRANSMISSION = ht.methods.flat_field(RAW, SCAN.flats, SCAN.darks)
DATA = ht.methods.minus_log(TRANSMISSION)
VOLUME = ht.methods.reconstruct(DATA, SCAN.angles, center=AXIS)


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        warnings.simplefilter("ignore", ht.Warning)

    def refused(self, phrase, function, *arguments, **keywords):
        with self.assertRaises(ht.Error) as caught:
            function(*arguments, **keywords)
        self.assertIn(phrase, str(caught.exception))
        return caught.exception
