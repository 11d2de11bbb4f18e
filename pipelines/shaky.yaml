# A scan whose projections jitter or drift:
#   httomo-rs run pipelines/shaky.yaml --input SCAN
- method: standard_tomo
- method: flat_field
- method: remove_outlier
  parameters: {dif: 0.5}
- method: minus_log
- method: align                       # also brings the axis to the middle
- method: reconstruct
  parameters: {center: null}

# 8-bit images, on one grey scale for the whole volume.
- method: find_percentiles
- method: rescale
- method: save_to_images
