//! Descriptions of every class of HDF5 datatype.

use std::fmt;

use hdf5::datatype::ByteOrder;
use hdf5::sync::sync;
use hdf5::{Datatype, h5check};
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::h5t::{self, H5T_class_t as Class};
use serde::Serialize;

use super::{class, decode, take_string};

/// A datatype.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "class", rename_all = "snake_case")]
pub enum Type {
    Integer {
        bits: usize,
        signed: bool,
        big_endian: bool,
    },
    Float {
        bits: usize,
        big_endian: bool,
    },
    /// The length is in bytes, and absent if it varies.
    String {
        length: Option<usize>,
        utf8: bool,
    },
    Bitfield {
        bits: usize,
    },
    Opaque {
        bytes: usize,
        tag: String,
    },
    Reference {
        bytes: usize,
    },
    Enum {
        base: Box<Type>,
        members: Vec<Choice>,
    },
    Array {
        base: Box<Type>,
        shape: Vec<u64>,
    },
    VariableLength {
        base: Box<Type>,
    },
    Compound {
        bytes: usize,
        members: Vec<Member>,
    },
    Other {
        bytes: usize,
    },
}

/// A named value of an enum.
#[derive(Debug, Clone, Serialize)]
pub struct Choice {
    name: String,
    value: i64,
}

/// A field of a compound.
#[derive(Debug, Clone, Serialize)]
pub struct Member {
    name: String,
    offset: usize,
    r#type: Type,
}

/// Describes a type and the types within it.
pub fn describe(dtype: &Datatype) -> hdf5::Result<Type> {
    let (id, bytes) = (dtype.id(), dtype.size());
    let big_endian = || bytes > 1 && dtype.byte_order() == ByteOrder::BigEndian;
    // SAFETY: the id is live and each call suits its class. Buffers hold what HDF5 puts in them,
    // and the strings and ids that it returns are ours.
    sync(|| unsafe {
        let adopt = |id| hdf5::from_id::<Datatype>(h5check(id)?);
        let base = || describe(&adopt(h5t::H5Tget_super(id))?).map(Box::new);
        let members = || h5check(h5t::H5Tget_nmembers(id)).map(|count| 0..count as u32);
        let name = |index| decode(&take_string(h5t::H5Tget_member_name(id, index)));
        Ok(match class(dtype) {
            Class::H5T_INTEGER => {
                let signed = h5t::H5Tget_sign(id) == h5t::H5T_SGN_2;
                Type::Integer { bits: h5t::H5Tget_precision(id), signed, big_endian: big_endian() }
            }
            Class::H5T_FLOAT => Type::Float { bits: h5t::H5Tget_precision(id), big_endian: big_endian() },
            Class::H5T_STRING => Type::String {
                length: (h5t::H5Tis_variable_str(id) <= 0).then_some(bytes),
                utf8: h5t::H5Tget_cset(id) == h5t::H5T_CSET_UTF8,
            },
            Class::H5T_BITFIELD => Type::Bitfield { bits: h5t::H5Tget_precision(id) },
            Class::H5T_OPAQUE => Type::Opaque { bytes, tag: decode(&take_string(h5t::H5Tget_tag(id))) },
            Class::H5T_REFERENCE => Type::Reference { bytes },
            Class::H5T_ENUM => {
                let (stored, wide) = (adopt(h5t::H5Tget_super(id))?, Datatype::from_type::<i64>()?);
                let choice = |index| {
                    let mut value = vec![0i64; bytes.div_ceil(8).max(1)];
                    let memory = value.as_mut_ptr().cast();
                    h5check(h5t::H5Tget_member_value(id, index, memory))?;
                    h5check(h5t::H5Tconvert(stored.id(), wide.id(), 1, memory, std::ptr::null_mut(), H5P_DEFAULT))?;
                    Ok(Choice { name: name(index), value: value[0] })
                };
                Type::Enum { base: base()?, members: members()?.map(choice).collect::<hdf5::Result<_>>()? }
            }
            Class::H5T_ARRAY => {
                let mut shape = vec![0; h5check(h5t::H5Tget_array_ndims(id))? as usize];
                h5check(h5t::H5Tget_array_dims2(id, shape.as_mut_ptr()))?;
                Type::Array { base: base()?, shape }
            }
            Class::H5T_VLEN => Type::VariableLength { base: base()? },
            Class::H5T_COMPOUND => {
                let member = |index| {
                    let r#type = describe(&adopt(h5t::H5Tget_member_type(id, index))?)?;
                    Ok(Member { name: name(index), offset: h5t::H5Tget_member_offset(id, index), r#type })
                };
                Type::Compound { bytes, members: members()?.map(member).collect::<hdf5::Result<_>>()? }
            }
            _ => Type::Other { bytes },
        })
    })
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = |big_endian: &bool| if *big_endian { "big-endian " } else { "" };
        match self {
            Self::Integer { bits, signed, big_endian } => {
                write!(f, "{}{}int{bits}", order(big_endian), if *signed { "" } else { "u" })
            }
            Self::Float { bits, big_endian } => write!(f, "{}float{bits}", order(big_endian)),
            Self::String { length, utf8 } => {
                write!(f, "{} string", if *utf8 { "UTF-8" } else { "ASCII" })?;
                length.map_or(Ok(()), |length| write!(f, " of {length} bytes"))
            }
            Self::Bitfield { bits } => write!(f, "bitfield of {bits} bits"),
            Self::Opaque { bytes, tag } => write!(f, "opaque {tag:?} of {bytes} bytes"),
            Self::Reference { bytes } => write!(f, "reference of {bytes} bytes"),
            Self::Enum { base, members } => {
                let members: Vec<_> =
                    members.iter().map(|Choice { name, value }| format!("{name} = {value}")).collect();
                write!(f, "enum of {base} {{{}}}", members.join(", "))
            }
            Self::Array { base, shape } => write!(f, "array {shape:?} of {base}"),
            Self::VariableLength { base } => write!(f, "variable-length list of {base}"),
            Self::Compound { members, .. } => {
                let members: Vec<_> =
                    members.iter().map(|member| format!("{}: {}", member.name, member.r#type)).collect();
                write!(f, "compound {{{}}}", members.join(", "))
            }
            Self::Other { bytes } => write!(f, "unknown type of {bytes} bytes"),
        }
    }
}
