# Reconstructs the middle row at several centres. Pick the sharpest on the contact sheet.
#   httomo-rs run pipelines/centre_sweep.yaml --input SCAN
- method: standard_tomo
- method: dark_flat_field_correction
- method: minus_log
- method: LPRec3d_tomobar
  parameters:
    center: !SweepRange {start: 79, stop: 88, step: 1}  # set these around your detector's middle
