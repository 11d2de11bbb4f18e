//! Compiling and launching kernels.

use std::fmt::Write;

use super::{Buffer, Device, Launch, ProgramId, Value};
use crate::{Error, Result};

/// Kernels that were compiled together.
#[derive(Clone)]
pub struct Program {
    id: ProgramId,
    device: Device,
}

impl Device {
    /// Compiles `sources` as one text, after a `#define` for each of the `constants`. Every new set of constants
    /// costs a compilation, so they hold only what fixes the shape of the code, and never a block's length.
    pub fn program(&self, sources: &[&str], constants: &[(&str, usize)]) -> Result<Program> {
        let mut text = String::new();
        for (name, value) in constants {
            writeln!(text, "#define {name} {value}").ok();
        }
        text.extend(sources.iter().copied());
        Ok(Program { id: self.driver().compile(&text)?, device: self.clone() })
    }
}

impl Program {
    /// Starts a kernel after those that have been launched, and does not wait for it.
    pub fn run(&self, launch: Launch, arguments: &[&dyn Argument]) -> Result<()> {
        if launch.groups.contains(&0) {
            return Ok(());
        }
        let values = arguments.iter().map(|argument| argument.value()).collect::<Result<Vec<_>>>()?;
        self.device.driver().launch(self.id, launch, &values)
    }
}

/// What a kernel can take. A `usize` or a `bool` becomes an `int`.
pub trait Argument {
    /// What the driver passes.
    fn value(&self) -> Result<Value>;
}

impl Argument for Buffer {
    fn value(&self) -> Result<Value> {
        Ok(Value::Buffer(self.id()))
    }
}

impl Argument for u32 {
    fn value(&self) -> Result<Value> {
        Ok(Value::Word(*self))
    }
}

impl Argument for i32 {
    fn value(&self) -> Result<Value> {
        self.cast_unsigned().value()
    }
}

impl Argument for f32 {
    fn value(&self) -> Result<Value> {
        self.to_bits().value()
    }
}

impl Argument for bool {
    fn value(&self) -> Result<Value> {
        u32::from(*self).value()
    }
}

impl Argument for usize {
    fn value(&self) -> Result<Value> {
        let too_large = |_| Error::new(format!("a size of {self} is too large for the device; use --device cpu"));
        i32::try_from(*self).map_err(too_large)?.value()
    }
}
