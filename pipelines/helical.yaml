# A helix in a parallel beam, with the translation that the scan's file gives:
#   httomo-rs run pipelines/helical.yaml --input SCAN
- method: standard_tomo
- method: flat_field
- method: remove_outlier
  parameters: {dif: 0.5}
- method: minus_log
- method: reconstruct
  parameters:
    helical: true
    center: null                      # the middle; set the column of the axis, or sweep it

# 8-bit images, on one grey scale for the whole volume.
- method: find_percentiles
- method: rescale
- method: save_to_images
