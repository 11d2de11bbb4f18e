//! An open device: its buffers, programs and queues.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use httomo_api::device::{BufferId, Driver, Launch, PinnedMemory, ProgramId, Queue, Value};
use httomo_api::{Error, Result};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use parking_lot::Mutex;

use super::failure::DeviceResult;
use super::pinned::Pinned;
use super::{Cache, DeviceInfo, KernelTime, timing};

const PRELUDE: &str = include_str!("prelude.cl");
/// Some drivers print their warnings to the terminal.
const OPTIONS: &str = "-cl-std=CL1.2 -w";
/// PoCL's compiler recurses through the unrolled passes of a long transform, and overflows the 2 MiB that a thread usually has.
const COMPILER_STACK_BYTES: usize = 64 << 20;
/// Each launch holds an event until it has been timed. Half this many keep a device busy while the others are.
const MAX_UNTIMED_LAUNCHES: usize = 128;

struct Compiled {
    source: String,
    program: Program,
    kernels: HashMap<&'static str, Kernel>,
}

/// The driver of one OpenCL device.
pub struct OpenCl {
    /// A buffer's lock is held while it is copied, and the table's only while it is looked up.
    buffers: Mutex<HashMap<BufferId, Arc<Mutex<Buffer<u8>>>>>,
    allocations: AtomicUsize,
    /// The lock also keeps a kernel's arguments in place until it is launched.
    programs: Mutex<Vec<Compiled>>,
    /// The launches that may not have ended, and the times of those that have.
    running: Mutex<Vec<(Launch, Event)>>,
    times: Mutex<Vec<KernelTime>>,
    /// By [`Queue`].
    queues: [Arc<CommandQueue>; 3],
    context: Context,
    cache: Option<Cache>,
}

impl OpenCl {
    /// Makes a context and queues on a device. Compiled programs are kept in the `cache`, if there is one.
    pub fn open(info: &DeviceInfo, cache: Option<Cache>) -> Result<Self> {
        let context = Context::from_device(&info.device).cannot("be opened")?;
        let queue =
            |properties| CommandQueue::create_default(&context, properties).map(Arc::new).cannot("make a queue");
        let queues = [queue(CL_QUEUE_PROFILING_ENABLE)?, queue(0)?, queue(0)?];
        let (buffers, allocations, programs, running, times) = Default::default();
        Ok(Self { buffers, allocations, programs, running, times, queues, context, cache })
    }

    /// The time of each kernel since the last call.
    pub fn take_kernel_times(&self) -> Result<Vec<KernelTime>> {
        self.finish()?;
        Ok(std::mem::take(&mut self.times.lock()))
    }

    /// Waits for some launches to end, and adds up their times.
    fn time(&self, launches: impl IntoIterator<Item = (Launch, Event)>) -> Result<()> {
        let mut times = self.times.lock();
        launches.into_iter().try_for_each(|(launch, event)| timing::add(&mut times, launch, &event))
    }

    fn queue(&self, queue: Queue) -> &Arc<CommandQueue> {
        &self.queues[queue as usize]
    }

    fn buffer(&self, id: BufferId) -> Result<Arc<Mutex<Buffer<u8>>>> {
        self.buffers.lock().get(&id).cloned().ok_or_else(|| Error::new("a buffer does not belong to this device"))
    }

    fn build_with_long_stack(&self, source: &str) -> Result<Program> {
        std::thread::scope(|scope| {
            let compiler =
                std::thread::Builder::new().stack_size(COMPILER_STACK_BYTES).spawn_scoped(scope, || self.build(source));
            let compiler =
                compiler.map_err(|cause| Error::new(format!("cannot start a thread to compile kernels: {cause}")))?;
            compiler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn build(&self, source: &str) -> Result<Program> {
        let text = [PRELUDE, source].concat();
        let key = format!("program {OPTIONS}\n{text}");
        let from_binary =
            |binary: Vec<u8>| Program::create_and_build_from_binary(&self.context, &[&binary], OPTIONS).ok();
        if let Some(program) = self.cache.as_ref().and_then(|cache| cache.get(&key)).and_then(from_binary) {
            return Ok(program);
        }
        let program = Program::create_and_build_from_source(&self.context, &text, OPTIONS)
            .map_err(|log| Error::new(format!("the OpenCL device cannot compile a kernel: {}", log.trim())))?;
        if let Some(cache) = &self.cache
            && let Ok([binary]) = program.get_binaries().as_deref()
        {
            cache.put(&key, binary);
        }
        Ok(program)
    }
}

impl Driver for OpenCl {
    fn allocate(&self, bytes: usize) -> Result<BufferId> {
        // SAFETY: no host pointer is passed.
        let buffer = unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, null_mut()) };
        let buffer = buffer.cannot(format_args!("allocate {bytes} bytes"))?;
        let id = BufferId(self.allocations.fetch_add(1, Relaxed));
        self.buffers.lock().insert(id, Arc::new(Mutex::new(buffer)));
        Ok(id)
    }

    fn release(&self, buffer: BufferId) {
        self.buffers.lock().remove(&buffer);
    }

    fn pin(&self, bytes: usize) -> Result<PinnedMemory> {
        let pinned = Pinned::new(&self.context, self.queue(Queue::Uploads), bytes.max(1));
        Ok(Box::new(pinned.cannot(format_args!("pin {bytes} bytes of the host's memory"))?))
    }

    fn write(&self, queue: Queue, buffer: BufferId, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let buffer = self.buffer(buffer)?;
        // SAFETY: the call blocks, so `bytes` outlives it, and the driver checks the range against the buffer.
        let copy =
            unsafe { self.queue(queue).enqueue_write_buffer(&mut buffer.lock(), CL_BLOCKING, offset, bytes, &[]) };
        // A blocking write may return before the device has the data, which another queue must not see.
        copy.and_then(|event| event.wait()).cannot("receive data")
    }

    fn read(&self, queue: Queue, buffer: BufferId, offset: usize, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let buffer = self.buffer(buffer)?;
        // SAFETY: the call blocks, so `bytes` outlives it, and the driver checks the range against the buffer.
        let copy = unsafe { self.queue(queue).enqueue_read_buffer(&buffer.lock(), CL_BLOCKING, offset, bytes, &[]) };
        copy.map(drop).cannot("return data")
    }

    fn compile(&self, source: &str) -> Result<ProgramId> {
        let mut programs = self.programs.lock();
        if let Some(index) = programs.iter().position(|compiled| compiled.source == source) {
            return Ok(ProgramId(index));
        }
        programs.push(Compiled {
            source: source.to_owned(),
            program: self.build_with_long_stack(source)?,
            kernels: HashMap::new(),
        });
        Ok(ProgramId(programs.len() - 1))
    }

    fn launch(&self, program: ProgramId, launch: Launch, arguments: &[Value]) -> Result<()> {
        let Launch { kernel: name, groups, threads, .. } = launch;
        let mut programs = self.programs.lock();
        let compiled =
            programs.get_mut(program.0).ok_or_else(|| Error::new("a program does not belong to this device"))?;
        let kernel = match compiled.kernels.entry(name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Kernel::create(&compiled.program, name).cannot(format_args!("find the kernel {name}"))?)
            }
        };
        for (index, argument) in (0..).zip(arguments) {
            let set = match *argument {
                Value::Buffer(id) => {
                    let handle = self.buffer(id)?.lock().get();
                    // SAFETY: the handle is live, and the driver checks that the kernel takes a buffer here.
                    unsafe { kernel.set_arg(index, &handle) }
                }
                // SAFETY: the driver checks that the kernel takes four bytes here.
                Value::Word(word) => unsafe { kernel.set_arg(index, &word) },
            };
            set.cannot(format_args!("set argument {index} of the kernel {name}"))?;
        }
        let (global, local) = ([groups[0] * threads, groups[1], groups[2]], [threads, 1, 1]);
        // SAFETY: both sizes have three axes. The kernels are those of this crate, whose callers size the buffers.
        let event = unsafe {
            self.queue(Queue::Kernels).enqueue_nd_range_kernel(
                kernel.get(),
                3,
                null(),
                global.as_ptr(),
                local.as_ptr(),
                &[],
            )
        };
        let event = event.cannot(format_args!("run the kernel {name}"))?;
        let mut running = self.running.lock();
        running.push((launch, event));
        if running.len() < MAX_UNTIMED_LAUNCHES {
            return Ok(());
        }
        self.time(running.drain(..MAX_UNTIMED_LAUNCHES / 2))
    }

    fn finish(&self) -> Result<()> {
        let launches = std::mem::take(&mut *self.running.lock());
        self.queue(Queue::Kernels).finish().cannot("finish its kernels")?;
        self.time(launches)
    }
}
