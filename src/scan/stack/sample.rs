//! The numeric types of stored frames.

use std::fmt;

use half::f16;
use httomo_api::DataType;
use httomo_kernels::copy::{AHEAD, copy_and_prefetch};

/// A type of number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Number {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
}

impl From<DataType> for Number {
    fn from(dtype: DataType) -> Self {
        match dtype {
            DataType::U8 => Self::U8,
            DataType::U16 => Self::U16,
            DataType::U32 => Self::U32,
            DataType::F32 => Self::F32,
        }
    }
}

impl Number {
    pub const ALL: [Self; 11] = [
        Self::U8,
        Self::I8,
        Self::U16,
        Self::I16,
        Self::U32,
        Self::I32,
        Self::U64,
        Self::I64,
        Self::F16,
        Self::F32,
        Self::F64,
    ];

    /// The same type among those that methods take.
    pub fn data_type(self) -> Option<DataType> {
        [DataType::U8, DataType::U16, DataType::U32, DataType::F32].into_iter().find(|&dtype| self == dtype.into())
    }

    /// The integer of this many bytes, if there is one.
    pub fn integer(size: usize, signed: bool) -> Option<Self> {
        let pairs = [[Self::U8, Self::I8], [Self::U16, Self::I16], [Self::U32, Self::I32], [Self::U64, Self::I64]];
        pairs.into_iter().map(|pair| pair[usize::from(signed)]).find(|number| number.size() == size)
    }

    /// The float of this many bytes, if there is one.
    pub fn float(size: usize) -> Option<Self> {
        [Self::F16, Self::F32, Self::F64].into_iter().find(|number| number.size() == size)
    }

    /// Bytes per value.
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }
}

/// A number as it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    /// Its type.
    pub number: Number,
    /// Whether its bytes are in the opposite order to this machine's.
    pub swapped: bool,
}

impl Sample {
    /// In this machine's byte order.
    pub const fn native(number: Number) -> Self {
        Self { number, swapped: false }
    }

    /// Bytes per value.
    pub fn size(self) -> usize {
        self.number.size()
    }

    /// The type that pipelines get it as.
    pub fn loaded_as(self) -> DataType {
        if matches!(self.number, Number::U8 | Number::U16) { DataType::U16 } else { DataType::F32 }
    }

    /// Whether its bytes are those of `number` already.
    pub fn is(self, number: Number) -> bool {
        self == Self::native(number)
    }

    /// Converts values at any alignment, to their own type, to one that methods take, or to float64.
    pub fn convert(self, from: &[u8], number: Number, to: &mut [u8]) {
        macro_rules! cast {
            ($from:ty) => {
                cast!($from, <$from>::from_ne_bytes)
            };
            ($from:ty, $value:expr) => {
                match number {
                    _ if number == self.number => self.map(from, to, |bytes: [u8; size_of::<$from>()]| bytes),
                    Number::U8 => self.map(from, to, |bytes| [$value(bytes) as u8]),
                    Number::U16 => self.map(from, to, |bytes| ($value(bytes) as u16).to_ne_bytes()),
                    Number::U32 => self.map(from, to, |bytes| ($value(bytes) as u32).to_ne_bytes()),
                    Number::F64 => self.map(from, to, |bytes| ($value(bytes) as f64).to_ne_bytes()),
                    _ => self.map(from, to, |bytes| ($value(bytes) as f32).to_ne_bytes()),
                }
            };
        }
        match self.number {
            _ if self.is(number) => copy_and_prefetch(from, to, [AHEAD; 2]),
            Number::U8 => cast!(u8),
            Number::I8 => cast!(i8),
            Number::U16 => cast!(u16),
            Number::I16 => cast!(i16),
            Number::U32 => cast!(u32),
            Number::I32 => cast!(i32),
            Number::U64 => cast!(u64),
            Number::I64 => cast!(i64),
            Number::F16 => cast!(f16, |bytes| f16::from_ne_bytes(bytes).to_f32()),
            Number::F32 => cast!(f32),
            Number::F64 => cast!(f64),
        }
    }

    fn map<const M: usize, const N: usize>(self, from: &[u8], to: &mut [u8], cast: impl Fn([u8; M]) -> [u8; N]) {
        for (to, &(mut bytes)) in to.as_chunks_mut().0.iter_mut().zip(from.as_chunks::<M>().0) {
            if self.swapped {
                bytes.reverse();
            }
            *to = cast(bytes);
        }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = match self.number {
            Number::U8 | Number::U16 | Number::U32 | Number::U64 => "uint",
            Number::I8 | Number::I16 | Number::I32 | Number::I64 => "int",
            Number::F16 | Number::F32 | Number::F64 => "float",
        };
        let big_endian = self.size() > 1 && self.swapped == cfg!(target_endian = "little");
        write!(f, "{}{class}{}", if big_endian { "big-endian " } else { "" }, 8 * self.size())
    }
}
