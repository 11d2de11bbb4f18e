# A full turn of a flat sample about a leaning axis:
#   httomo-rs run pipelines/laminography.yaml --input SCAN
- method: standard_tomo
- method: flat_field
- method: remove_outlier
  parameters: {dif: 0.5}
- method: find_center
  id: centering
  parameters: {laminography: true}
- method: minus_log
- method: reconstruct
  parameters:
    laminography_angle: ${{centering.side_outputs.laminography_angle}}

# 8-bit images, on one grey scale for the whole volume.
- method: find_percentiles
- method: rescale
- method: save_to_images
