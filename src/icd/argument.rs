//! Safe types with the layout of the C arguments that they stand for.

use super::handle::{AnyObject, Obj, Object, Owned};
use crate::error::Result;
use ash::vk::{self, TaggedStructure};
use std::ffi::{CStr, CString, c_char, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

/// A type that can stand for the C type `C`.
///
/// # Safety
///
/// Both must have one layout, and each value of `C` that valid usage allows must be a value of `Self`.
pub unsafe trait Argument {
    type C;
}

macro_rules! arguments {
    ($([$($generics:tt)*] $safe:ty => $c:ty;)*) => {$(
        // SAFETY: references and `NonNull`s are pointers, as handles are, and the wrappers are transparent. `Option` is
        // used only around those, where its `None` is null.
        unsafe impl<$($generics)*> Argument for $safe {
            type C = $c;
        }
    )*};
}

macro_rules! plain_arguments {
    ($($plain:ty),*) => { arguments! { $([] $plain => $plain;)* } };
}

arguments! {
    [T: Object] &Obj<T> => T::Handle;
    [T: Object] Owned<T> => T::Handle;
    [] &AnyObject => u64;
    [T] App<T> => T;
    [T] &App<T> => *const T;
    [T] &mut App<T> => *mut T;
    [T] MaybeUninit<T> => T;
    [T] Out<'_, T> => *mut T;
    [T] Outs<'_, T> => *mut T;
    [T] Ins<'_, T> => *const T;
    [T: Argument] Option<T> => T::C;
    [] Text<'_> => *const c_char;
}

plain_arguments! {
    u8, u16, u32, u64, usize, i32, f32, vk::Format, vk::ImageType, vk::ImageTiling, vk::ImageLayout, vk::ObjectType,
    vk::ImageUsageFlags, vk::ImageCreateFlags, vk::SampleCountFlags, vk::MemoryMapFlags, vk::PipelineBindPoint,
    vk::PipelineStageFlags, vk::PipelineStageFlags2, vk::DependencyFlags, vk::ShaderStageFlags, vk::IndexType,
    vk::Filter, vk::SubpassContents, vk::QueryControlFlags, vk::QueryResultFlags, vk::CommandPoolResetFlags,
    vk::CommandPoolTrimFlags, vk::CommandBufferResetFlags, vk::DescriptorPoolResetFlags, vk::StencilFaceFlags,
    vk::StencilOp, vk::CompareOp, vk::CullModeFlags, vk::FrontFace, vk::PrimitiveTopology, vk::LogicOp,
    vk::DynamicState, vk::DescriptorBindingFlags, vk::CommandBuffer, vk::DescriptorSet, vk::SamplerYcbcrConversion,
    vk::TessellationDomainOrigin, vk::PolygonMode, vk::ProvokingVertexModeEXT, vk::LineRasterizationModeKHR,
    vk::ColorComponentFlags, vk::ConservativeRasterizationModeEXT, vk::CoverageModulationModeNV,
    vk::CoverageReductionModeNV,
    vk::QueryType, vk::AccelerationStructureBuildTypeKHR, vk::ShaderGroupShaderKHR, *mut c_void
}

/// Reads a C value as the safe type that stands for it.
///
/// # Safety
///
/// The value must obey valid usage for as long as the result lives.
pub(super) unsafe fn adopt<T: Argument>(value: T::C) -> T {
    const { assert!(size_of::<T>() == size_of::<T::C>()) };
    // SAFETY: `Argument` promises the layout, and the caller the value.
    unsafe { std::mem::transmute_copy(&value) }
}

/// An array of the application's. A null one is empty, whatever its count.
///
/// # Safety
///
/// Unless null, `first` must point to `count` elements that outlive the result.
pub(super) unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() || count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

/// As [`slice`], for an array that the driver fills.
///
/// # Safety
///
/// As for [`slice`], and nothing else may use the elements meanwhile.
pub(super) unsafe fn slice_mut<'a, T>(first: *mut T, count: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    if first.is_null() || count == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(first, count) } }
}

/// Where a command leaves a result.
pub type Out<'a, T> = &'a mut MaybeUninit<T>;

/// Allocation callbacks are a hint, and the driver uses Rust's allocator.
pub type Allocator<'a> = Option<&'a App<vk::AllocationCallbacks<'a>>>;

/// A structure that the application passed, so that its pointers and handles obey valid usage.
#[repr(transparent)]
pub struct App<T>(T);

impl<T> Deref for App<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for App<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: TaggedStructure> App<T> {
    /// The structure of type `N` in the pNext chain.
    pub fn next<N: TaggedStructure>(&self) -> Option<&App<N>> {
        // SAFETY: the chain lives as long as its head.
        unsafe { self.find(N::STRUCTURE_TYPE).cast::<App<N>>().as_ref() }
    }

    /// The structure of type `N` in the pNext chain of an output.
    pub fn next_mut<N: TaggedStructure>(&mut self) -> Option<&mut App<N>> {
        // SAFETY: the chain lives as long as its head, and that of an output is writable.
        unsafe { self.find(N::STRUCTURE_TYPE).cast::<App<N>>().as_mut() }
    }

    fn find(&self, wanted: vk::StructureType) -> *mut c_void {
        // SAFETY: a tagged structure starts with its type and the next pointer, and so does all that it links to.
        unsafe {
            let mut link = (*std::ptr::from_ref(self).cast::<vk::BaseOutStructure>()).p_next;
            while !link.is_null() && (*link).s_type != wanted {
                link = (*link).p_next;
            }
            link.cast()
        }
    }
}

/// A string of the application's.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(NonNull<c_char>, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn get(self) -> &'a CStr {
        // SAFETY: valid usage makes it null-terminated.
        unsafe { CStr::from_ptr(self.0.as_ptr()) }
    }

    /// As much of a name as a message shows.
    pub fn to_label(self) -> CString {
        const MAX_BYTES: usize = 4096;
        let bytes = self.get().to_bytes();
        CString::new(&bytes[..bytes.len().min(MAX_BYTES)]).unwrap_or_default()
    }
}

/// A fixed-size, null-terminated copy of `text`.
pub fn text_array<const N: usize>(text: impl AsRef<[u8]>) -> [c_char; N] {
    let mut array = [0; N];
    array[..N - 1].iter_mut().zip(text.as_ref()).for_each(|(to, &from)| *to = from as c_char);
    array
}

/// The count and array of a command that is called once for the length and again for the elements.
pub struct Enumeration<'a, T> {
    count: &'a mut u32,
    first: *mut T,
}

impl<'a, T> Enumeration<'a, T> {
    /// # Safety
    ///
    /// Unless null, `first` must point to `count` writable elements.
    pub(super) unsafe fn new(count: &'a mut u32, first: *mut T) -> Self {
        Self { count, first }
    }

    /// The application wants only the length.
    pub fn asks_for_count(&self) -> bool {
        self.first.is_null()
    }

    /// Lists plain values.
    pub fn list(self, items: impl IntoIterator<Item = T>) -> Result<vk::Result> {
        // SAFETY: `each` passes only addresses within the array.
        self.each(items, |place, item| unsafe { place.write(item) })
    }

    /// Fills structures whose type and chain the application has set.
    pub fn fill<I>(self, items: impl IntoIterator<Item = I>, mut fill: impl FnMut(&mut App<T>, I)) -> Result<vk::Result>
    where
        T: TaggedStructure,
    {
        // SAFETY: `each` passes only addresses within the array.
        self.each(items, |place, item| fill(unsafe { &mut *place.cast() }, item))
    }

    fn each<I>(self, items: impl IntoIterator<Item = I>, mut write: impl FnMut(*mut T, I)) -> Result<vk::Result> {
        if self.asks_for_count() {
            *self.count = items.into_iter().count() as u32;
            return Ok(vk::Result::SUCCESS);
        }
        let room = std::mem::take(self.count);
        for item in items {
            if *self.count == room {
                return Ok(vk::Result::INCOMPLETE);
            }
            write(self.first.wrapping_add(*self.count as usize), item);
            *self.count += 1;
        }
        Ok(vk::Result::SUCCESS)
    }
}

/// An output array whose length the application gives elsewhere than in the parameter before it.
#[repr(transparent)]
pub struct Outs<'a, T>(*mut MaybeUninit<T>, PhantomData<&'a mut T>);

impl<'a, T> Outs<'a, T> {
    /// Whether the application asks only for the length.
    pub fn is_absent(&self) -> bool {
        self.0.is_null()
    }

    /// The array, given the length that the application stated.
    pub fn take(self, count: impl TryInto<usize>) -> &'a mut [MaybeUninit<T>] {
        // SAFETY: valid usage makes the array as long as the stated length.
        unsafe { slice_mut(self.0, count.try_into().unwrap_or(0)) }
    }
}

/// An input array whose length the application gives elsewhere than in the parameter before it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Ins<'a, T>(*const T, PhantomData<&'a T>);

impl<'a, T> Ins<'a, T> {
    /// The array, given the length that the application stated.
    pub fn take(self, count: u32) -> &'a [T] {
        // SAFETY: valid usage makes the array as long as the stated length.
        unsafe { slice(self.0, count as usize) }
    }
}
