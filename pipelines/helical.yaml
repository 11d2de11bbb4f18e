# A helix in a parallel beam, with the translation that the scan's file gives:
#   httomo-rs run pipelines/helical.yaml --input SCAN
- method: standard_tomo
- method: flat_field
- method: remove_outlier
  parameters: {dif: 0.5}
- method: find_center                 # it takes the geometry from reconstruct
- method: minus_log
- method: reconstruct
  parameters:
    helical: true

# 8-bit images, on one grey scale for the whole volume.
- method: find_percentiles
- method: rescale
- method: save_to_images
