# Uses all three example plugins; README.md has the command.
- method: simulate
  parameters: {angles: 181, rows: 12, columns: 128}
- method: remove_flashes
  parameters: {threshold: 0.2}
- method: dark_flat_field_correction
- method: find_center_vo
- method: minus_log
- method: recon
  parameters: {algorithm: gridrec}
- method: crop_slices
  parameters: {size: 96}
  save_result: true
- method: find_grey_range
  id: statistics
- method: rescale_to_int
  save_result: true
- method: save_to_images
  parameters: {file_format: png}
