//! Handles. Each is the address of a reference-counted [`Obj`].

use super::text::Text;
use ash::vk::{self, Handle};
use parking_lot::Mutex;
use std::ffi::CString;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

const _: () = assert!(size_of::<usize>() == size_of::<u64>(), "handles are pointers, so the target must be 64-bit");

/// What the loader expects in the first word of a new dispatchable object.
pub(super) const LOADER_MAGIC: usize = 0x01CD_C0DE;

/// A type that applications hold by handle. [`object!`] declares one.
pub trait Object: Send + Sync {
    type Handle: Handle + HandleOf<Object = Self>;
}

/// A type of handle, which stands for exactly one type of object. It lets this layer follow the handles in a structure
/// without naming the layers above.
pub trait HandleOf {
    type Object: Object;
}

/// The object behind a handle of type `H`.
pub(super) type ObjOf<H> = Obj<<H as HandleOf>::Object>;

/// `object!(Type = vk::Handle)` pairs a type of the driver's with its handle.
macro_rules! object {
    ($object:ty = $handle:ty) => {
        impl $crate::icd::Object for $object {
            type Handle = $handle;
        }

        impl $crate::icd::HandleOf for $handle {
            type Object = $object;
        }
    };
}
pub(crate) use object;

/// The part that all objects have, whatever their type.
#[repr(C)]
pub struct AnyObject {
    /// The loader overwrites this with its dispatch table.
    loader: AtomicUsize,
    name: Mutex<Option<CString>>,
    /// The ids of private-data slots, each with its value.
    pub private_data: Mutex<Vec<(u64, u64)>>,
}

impl AnyObject {
    pub fn set_name(&self, name: Option<Text>) {
        *self.name.lock() = name.map(Text::to_label).filter(|name| !name.is_empty());
    }
}

/// An object behind a handle. It always lives in an [`Arc`].
#[repr(C)]
pub struct Obj<T> {
    any: AnyObject,
    value: T,
}

/// A counted reference to an object. It hides its [`Arc`], from which an object could be moved.
pub struct Shared<T>(Arc<Obj<T>>);

impl<T: Object> Shared<T> {
    /// A handle that holds the object until it comes back as an [`Owned`].
    pub fn into_handle(self) -> T::Handle {
        T::Handle::from_raw(Arc::into_raw(self.0).expose_provenance() as u64)
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = Obj<T>;

    fn deref(&self) -> &Obj<T> {
        &self.0
    }
}

/// An object as a debug message names it.
#[derive(Clone, Debug)]
pub struct Label {
    pub kind: vk::ObjectType,
    pub handle: u64,
    pub name: Option<CString>,
}

impl<T: Object> Obj<T> {
    pub fn shared(value: T) -> Shared<T> {
        let any = AnyObject { loader: LOADER_MAGIC.into(), name: Mutex::default(), private_data: Mutex::default() };
        Shared(Arc::new(Self { any, value }))
    }

    /// Keeps the object alive, whenever the application destroys it.
    pub fn share(&self) -> Shared<T> {
        let pointer = std::ptr::with_exposed_provenance::<Self>(self.raw() as usize);
        // SAFETY: `shared` is the only constructor, so `self` is the content of a live `Arc`.
        unsafe {
            Arc::increment_strong_count(pointer);
            Shared(Arc::from_raw(pointer))
        }
    }

    pub fn raw(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    /// A handle that stays valid while something else, such as a pool, holds the object.
    pub fn handle(&self) -> T::Handle {
        T::Handle::from_raw(self.raw())
    }

    pub fn set_name(&self, name: Option<Text>) {
        self.any.set_name(name);
    }

    pub fn label(&self) -> Label {
        Label { kind: T::Handle::TYPE, handle: self.raw(), name: self.any.name.lock().clone() }
    }
}

impl<T> Deref for Obj<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// The handle that a destroy command gives back.
#[repr(transparent)]
pub struct Owned<T>(NonNull<Obj<T>>);

impl<T> Deref for Owned<T> {
    type Target = Obj<T>;

    fn deref(&self) -> &Obj<T> {
        // SAFETY: the handle holds a reference until it is dropped.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the handle came from `into_handle`, and an application destroys an object once.
        drop(unsafe { Arc::from_raw(self.0.as_ptr()) });
    }
}
