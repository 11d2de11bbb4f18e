# A half turn in absorption contrast:
#   httomo-rs run pipelines/absorption.yaml --input SCAN
- method: standard_tomo
- method: remove_outlier              # zingers
- method: dark_flat_field_correction
- method: find_center_vo              # searches 50 columns each side of the middle
- method: remove_stripe_based_sorting # rings; remove_all_stripe is stronger
  parameters: {size: 5}
- method: minus_log
- method: LPRec3d_tomobar             # takes the centre from the finder, and saves its volume

# 8-bit images, on one grey scale for the whole volume.
- method: calculate_stats
- method: rescale_to_int
- method: save_to_images
