//! The kernels of one file and the C++ types that they use, as plain data.

/// The kernels of a file, and every struct and enum that their parameters lead to.
#[derive(Debug, Default)]
pub(super) struct Interface {
    pub(super) kernels: Vec<Kernel>,
    pub(super) definitions: Vec<Definition>,
}

#[derive(Debug)]
pub(super) struct Kernel {
    pub(super) symbol: String,
    /// The name with its template arguments, but without its namespace.
    pub(super) name: String,
    /// The name with its namespace.
    pub(super) qualified_name: String,
    /// The parameter list that is mangled into the symbol, in which types have their namespaces.
    pub(super) mangled_parameters: Option<String>,
    pub(super) parameters: Vec<Variable>,
}

/// A parameter or a field.
#[derive(Debug)]
pub(super) struct Variable {
    pub(super) name: Option<String>,
    pub(super) ty: Type,
    /// As C++ would declare it, such as `const float *x`.
    pub(super) declaration: String,
}

/// A type without its typedefs and outer qualifiers.
#[derive(Clone, Debug)]
pub(super) enum Type {
    /// A number, by the name that Rust has for it.
    Number {
        rust: &'static str,
        size: u64,
    },
    Pointer {
        to: Box<Type>,
        is_const: bool,
    },
    Array {
        of: Box<Type>,
        len: u64,
    },
    /// An index into [`Interface::definitions`].
    Defined(usize),
}

/// A type that the bindings must define.
#[derive(Debug)]
pub(super) struct Definition {
    /// The name without its namespace. An unnamed type is called after the field that has it.
    pub(super) name: String,
    /// The name with its namespace, where the probe could tell.
    pub(super) qualified_name: Option<String>,
    /// Zero for a type that is only declared.
    pub(super) size: u64,
    /// `None` where neither the probe nor the PTX could tell.
    pub(super) alignment: Option<u64>,
    pub(super) body: Body,
}

#[derive(Debug)]
pub(super) enum Body {
    /// Rust's `bool` cannot be in device memory, where any byte may be written to it.
    Bool,
    Struct(Vec<Field>),
    /// The values are bit patterns, of which only the type's size counts.
    Enum {
        is_signed: bool,
        values: Vec<(String, u64)>,
    },
    /// A type with no faithful Rust form, and why, as in "is a union".
    Opaque(&'static str),
}

#[derive(Debug)]
pub(super) struct Field {
    pub(super) variable: Variable,
    pub(super) offset: u64,
    /// Whether C++ code outside the struct can name the field. A base class counts as not.
    pub(super) is_public: bool,
}

impl Kernel {
    /// The kernel's type, as C++ outside any namespace can write it.
    pub(super) fn function_type(&self) -> String {
        match &self.mangled_parameters {
            Some(parameters) => format!("void{parameters}"),
            None => format!("decltype({})", self.symbol),
        }
    }
}

impl Type {
    /// The definition at the end of this type's pointers and arrays.
    pub(super) fn innermost(&self) -> Option<usize> {
        match self {
            Self::Number { .. } => None,
            Self::Pointer { to: inner, .. } | Self::Array { of: inner, .. } => inner.innermost(),
            Self::Defined(index) => Some(*index),
        }
    }
}

impl Interface {
    pub(super) fn size_of(&self, ty: &Type) -> u64 {
        match ty {
            Type::Number { size, .. } => *size,
            Type::Pointer { .. } => 8,
            Type::Array { of, len } => self.size_of(of) * len,
            Type::Defined(index) => self.definitions[*index].size,
        }
    }
}

/// The name of Rust's integer of `size` bytes.
pub(super) fn integer(is_signed: bool, size: u64) -> Option<&'static str> {
    let names = [["u8", "i8"], ["u16", "i16"], ["u32", "i32"], ["u64", "i64"], ["u128", "i128"]];
    let row = names.get(size.trailing_zeros() as usize).filter(|_| size.is_power_of_two())?;
    Some(row[usize::from(is_signed)])
}

/// A demangled name as C++ source would write it, which cannot name an unnamed namespace.
pub(super) fn without_unnamed(name: &str) -> String {
    name.replace("(anonymous namespace)::", "")
}
