# A full turn with the axis near one side of the detector, which doubles the field of view:
#   httomo-rs run pipelines/half_acquisition.yaml --input SCAN
- method: standard_tomo
- method: remove_outlier
- method: dark_flat_field_correction
- method: find_center_360             # finds the side, and how far the two half turns overlap
- method: sino_360_to_180             # joins them
- method: remove_stripe_based_sorting
  parameters: {size: 5}
- method: minus_log
- method: LPRec3d_tomobar

# 8-bit images, on one grey scale for the whole volume.
- method: calculate_stats
- method: rescale_to_int
- method: save_to_images
