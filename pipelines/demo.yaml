# Reconstructs a simulated scan, so it needs no file:
#   httomo-rs run pipelines/demo.yaml
- method: simulate
  parameters: {angles: 721, rows: 32, columns: 512}
- method: remove_outlier
- method: dark_flat_field_correction
- method: find_center_vo
- method: remove_stripe_based_sorting
  parameters: {size: 5}
- method: minus_log
- method: recon
  parameters: {algorithm: gridrec}

# Pictures, on one grey scale for the whole volume.
- method: calculate_stats
- method: rescale_to_int
- method: save_to_images
  parameters: {file_format: png}
