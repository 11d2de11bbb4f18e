# For few or noisy projections. Far slower than absorption.yaml, so try it on a few rows first:
#   httomo-rs run pipelines/iterative.yaml --input SCAN
- method: standard_tomo
  parameters:
    preview: {detector_y: mid}        # remove this to reconstruct every row
- method: remove_outlier
- method: dark_flat_field_correction
- method: find_center_vo
- method: minus_log
- method: FISTA3d_tomobar
  parameters:
    iterations: 10
    regularisation_parameter: 1.0e-5  # larger is smoother

# 8-bit images, on one grey scale for the whole volume.
- method: calculate_stats
- method: rescale_to_int
- method: save_to_images
