# A half turn with single-distance phase retrieval:
#   httomo-rs run pipelines/phase_contrast.yaml --input SCAN
- method: standard_tomo
- method: remove_outlier
- method: dark_flat_field_correction
- method: find_center_vo
- method: paganin_filter              # takes the logarithm too
  parameters:                         # set these to your experiment's
    pixel_size: 6.5                   # micrometres
    distance: 0.1                     # metres
    energy: 53                        # keV
    ratio_delta_beta: 100             # larger is smoother; try !Sweep [30, 100, 300]
- method: remove_stripe_based_sorting
  parameters: {size: 5}
- method: LPRec3d_tomobar

# 8-bit images, on one grey scale for the whole volume.
- method: calculate_stats
- method: rescale_to_int
- method: save_to_images
