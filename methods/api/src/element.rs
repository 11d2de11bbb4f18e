use std::fmt;

/// The type of the values in a dataset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataType {
    /// 8-bit unsigned integers.
    U8,
    /// 16-bit unsigned integers.
    U16,
    /// 32-bit unsigned integers.
    U32,
    /// 32-bit floats.
    F32,
}

impl DataType {
    /// Bytes per value.
    pub const fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 => 2,
            Self::U32 | Self::F32 => 4,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::U8 => "uint8",
            Self::U16 => "uint16",
            Self::U32 => "uint32",
            Self::F32 => "float32",
        })
    }
}

/// The Rust type behind a [`DataType`].
pub trait Element: bytemuck::Pod + PartialOrd + Send + Sync {
    /// Its name at run time.
    const TYPE: DataType;
    /// The nearest float.
    fn to_f32(self) -> f32;
    /// Integers truncate and saturate.
    fn from_f32(value: f32) -> Self;
}

macro_rules! element {
    ($($rust:ty => $name:ident),*) => {$(
        impl Element for $rust {
            const TYPE: DataType = DataType::$name;
            #[inline]
            fn to_f32(self) -> f32 {
                self as f32
            }
            #[inline]
            fn from_f32(value: f32) -> Self {
                value as Self
            }
        }
    )*};
}
element!(u8 => U8, u16 => U16, u32 => U32, f32 => F32);

/// Evaluates an expression with `$T` standing for the [`Element`] of a [`DataType`].
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $crate::DataType::U8 => {
                type $T = u8;
                $body
            }
            $crate::DataType::U16 => {
                type $T = u16;
                $body
            }
            $crate::DataType::U32 => {
                type $T = u32;
                $body
            }
            $crate::DataType::F32 => {
                type $T = f32;
                $body
            }
        }
    };
}
