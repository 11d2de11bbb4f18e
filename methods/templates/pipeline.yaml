# httomo-rs run pipeline.yaml --plugin .
- method: simulate
  parameters: {angles: 181, rows: 16, columns: 128}
- method: dark_flat_field_correction
  module_path: httomolibgpu.prep.normalize
- method: my_method
  module_path: my_method
  parameters:
    weight: 0.5
  save_result: true
