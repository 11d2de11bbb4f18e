//! Which device a rank takes, and how much of it.

use std::collections::BTreeSet;
use std::path::Path;

use httomo_api::Importance;
use httomo_device::opencl::{self, DeviceInfo, DeviceKind};
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Problem, Result};
use crate::base::size::MIB;
use crate::cluster::{Cluster, Share};
use crate::plan::DeviceBudget;

/// Of a device's memory, the part that a run may plan with. The display and other programs may have the rest.
const USABLE_FRACTION: f64 = 0.85;
/// What a driver takes on the device for each process: its context, the programs and the kernels' private memory.
const CONTEXT_BYTES: usize = 512 * MIB;
/// A small device is taken to have a context of at most this part of its memory.
const CONTEXT_DIVISOR: usize = 8;
/// What a driver and its compiler take on the host. PoCL takes up to 300 MiB while it compiles.
const DRIVER_BYTES: usize = 384 * MIB;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DeviceChoice {
    /// Every step runs on the CPU
    Cpu,
    /// A GPU, or an error that says what is missing
    Gpu,
    /// A GPU if there is one that works, and else the CPU
    Auto,
    /// An OpenCL device of any kind
    Opencl,
}

/// What the user says about devices.
#[derive(Debug, Clone, Copy, Default)]
pub struct DeviceRequest {
    pub choice: Option<DeviceChoice>,
    /// An index in the list of devices. A negative one leaves the choice to the program, as in HTTomo.
    pub gpu_id: Option<i64>,
    /// A cap on a rank's share of its device.
    pub max_memory: Option<usize>,
    /// For a lone run that is one of several on its node, as in a batch: its turn among them, and their number.
    pub turn: Option<(usize, usize)>,
}

/// The device of this rank, and what all ranks plan with.
pub struct Assignment {
    pub info: DeviceInfo,
    pub budget: DeviceBudget,
}

/// What one rank has taken.
#[derive(Clone, Serialize, Deserialize)]
struct Claim {
    host: String,
    /// It tells a node's devices apart, even if each rank is shown only its own.
    address: String,
    name: String,
    driver: String,
    memory: usize,
    largest_buffer: usize,
    shares_host_memory: bool,
}

impl DeviceRequest {
    pub fn choice(&self) -> DeviceChoice {
        self.choice.unwrap_or(if self.gpu_id.is_some() { DeviceChoice::Auto } else { DeviceChoice::Cpu })
    }

    pub fn may_use_one(&self) -> bool {
        self.choice() != DeviceChoice::Cpu
    }

    /// Gives each rank a device. It fails on all ranks or on none.
    pub fn assign(&self, cluster: &dyn Cluster, share: &Share) -> Result<Assignment> {
        let turn = self.turn.map_or(share.rank_on_node, |(turn, _)| turn);
        let found = opencl::devices().map_err(Error::from);
        let (index, info) = cluster.agree(found.and_then(|found| self.pick(&found, turn)))?;
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let budget = match self.turn {
            Some((_, runs)) => self.for_ranks(runs)?,
            None => self.budget(&cluster.share(&Claim::new(&host, index, &info))?),
        };
        Ok(Assignment { info, budget })
    }

    /// The budget that each of `ranks` would have on this node. No device is opened.
    pub fn for_ranks(&self, ranks: usize) -> Result<DeviceBudget> {
        let found = opencl::devices()?;
        let claim = |rank| self.pick(&found, rank).map(|(index, info)| Claim::new("", index, &info));
        Ok(self.budget(&(0..ranks).map(claim).collect::<Result<Vec<_>>>()?))
    }

    /// A node's ranks take its GPUs in turn. `found` has the cards first, and is not empty.
    fn pick(&self, found: &[DeviceInfo], rank_on_node: usize) -> Result<(usize, DeviceInfo)> {
        let takes_any = self.choice() == DeviceChoice::Opencl;
        let gpus = found.iter().filter(|info| info.kind == DeviceKind::Gpu).count();
        if gpus == 0 && !takes_any {
            let names: Vec<&str> = found.iter().map(|info| info.name.as_str()).collect();
            let help = "Install the OpenCL driver of the card, or pass --device opencl to use a device of any kind.";
            return Err(Problem::new(format!("OpenCL finds no GPU, only {}", names.join(", ")))
                .help(help.to_owned())
                .into());
        }
        // Graphics that are built in would hold up the ranks that have a card, and a second driver may list a card again.
        let is_card = |info: &&DeviceInfo| info.kind == DeviceKind::Gpu && !info.shares_host_memory;
        let cards = found.iter().take_while(|info| is_card(info) && info.driver == found[0].driver).count();
        let in_turn = if takes_any { 0 } else { rank_on_node % cards.max(1) };
        let index = self.gpu_id.and_then(|id| usize::try_from(id).ok()).unwrap_or(in_turn);
        let (count, noun) = if takes_any { (found.len(), "device") } else { (gpus, "GPU") };
        if index >= count {
            let problem =
                Problem::new(format!("--gpu-id is {index}, but OpenCL's last {noun} has the index {}", count - 1));
            return Err(problem.help("`httomo-rs devices` lists them.".to_owned()).into());
        }
        Ok((index, found[index].clone()))
    }

    /// All ranks must make the same plan, so they plan for the one with the least.
    fn budget(&self, claims: &[Claim]) -> DeviceBudget {
        let share = |claim: &Claim| {
            let sharers =
                claims.iter().filter(|other| (&other.host, &other.address) == (&claim.host, &claim.address)).count();
            let usable = (claim.memory as f64 * USABLE_FRACTION) as usize / sharers;
            (usable.saturating_sub(CONTEXT_BYTES.min(claim.memory / CONTEXT_DIVISOR)), sharers)
        };
        let (bytes, sharers) = claims.iter().map(share).min().unwrap_or_default();
        let (bytes, origin) = match self.max_memory {
            Some(cap) if cap <= bytes => (cap, "--max-device-memory".to_owned()),
            _ if sharers > 1 => (bytes, format!("its memory, shared among {sharers} ranks")),
            _ => (bytes, "its memory".to_owned()),
        };
        let models: BTreeSet<String> =
            claims.iter().map(|claim| format!("{} ({})", claim.name, claim.driver)).collect();
        DeviceBudget {
            name: claims.first().map(|claim| claim.name.clone()).unwrap_or_default(),
            models: models.into_iter().collect(),
            bytes,
            origin,
            largest_buffer: claims.iter().map(|claim| claim.largest_buffer).min().unwrap_or_default(),
            shares_host_memory: claims.iter().any(|claim| claim.shares_host_memory),
            driver_bytes: DRIVER_BYTES,
        }
    }

    /// What to tell the user of a run that asks for no device.
    pub fn notes_for_cpu(&self) -> Vec<(Importance, String)> {
        let given = [("--gpu-id", self.gpu_id.is_some()), ("--max-device-memory", self.max_memory.is_some())];
        let unused = given.into_iter().filter(|&(_, is_given)| is_given);
        let mut notes: Vec<_> = unused
            .map(|(flag, _)| (Importance::Warning, format!("{flag} has no effect: the run is on the CPU")))
            .collect();
        if self.choice.is_none() && shows_gpu(Path::new("/dev")) {
            notes
                .push((Importance::Info, "This machine seems to have a GPU. To use it, pass --device gpu.".to_owned()));
        }
        notes
    }
}

impl Claim {
    fn new(host: &str, index: usize, info: &DeviceInfo) -> Self {
        Self {
            host: host.to_owned(),
            address: info.address.clone().unwrap_or(index.to_string()),
            name: info.name.clone(),
            driver: info.driver.clone(),
            memory: info.memory,
            largest_buffer: info.largest_buffer,
            shares_host_memory: info.shares_host_memory,
        }
    }
}

/// Whether `/dev` shows a GPU. Looking costs nothing, unlike loading OpenCL.
///
/// NVIDIA's cards are `nvidia0` and so on, and those of other makers are `dri/renderD128` and so on.
fn shows_gpu(dev: &Path) -> bool {
    [("", "nvidia"), ("dri", "renderD")].into_iter().any(|(folder, prefix)| {
        let mut names = dev.join(folder).read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        names
            .any(|name| name.to_string_lossy().strip_prefix(prefix).is_some_and(|number| number.parse::<u32>().is_ok()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::size::GIB;

    /// The machine's own device, described as another.
    fn described_as(name: &str, kind: DeviceKind, shares_host_memory: bool) -> DeviceInfo {
        let mut info = opencl::devices().unwrap().remove(0);
        (info.name, info.kind, info.shares_host_memory) = (name.into(), kind, shares_host_memory);
        (info.memory, info.address) = (20 * GIB, None);
        info
    }

    #[test]
    fn ranks_take_the_cards_in_turn_and_share_the_memory_of_each() {
        let found = [
            described_as("first", DeviceKind::Gpu, false),
            described_as("second", DeviceKind::Gpu, false),
            described_as("built in", DeviceKind::Gpu, true),
            described_as("processor", DeviceKind::Cpu, true),
        ];
        let request = DeviceRequest { choice: Some(DeviceChoice::Gpu), ..Default::default() };
        let claim =
            |host, rank| request.pick(&found, rank).map(|(index, info)| Claim::new(host, index, &info)).unwrap();
        let claims = [claim("a", 0), claim("a", 1), claim("b", 0), claim("a", 2)];
        assert_eq!(claims.each_ref().map(|claim| claim.name.as_str()), ["first", "second", "first", "first"]);
        assert_eq!(request.budget(&claims[..3]).bytes, 17 * GIB - CONTEXT_BYTES);
        assert_eq!(request.budget(&claims).bytes, 17 * GIB / 2 - CONTEXT_BYTES);
        assert_eq!(DeviceRequest { max_memory: Some(GIB), ..request }.budget(&claims).bytes, GIB);

        let picked = |choice, id| DeviceRequest { choice, gpu_id: Some(id), ..request }.pick(&found, 1).map(|it| it.0);
        assert_eq!([picked(None, -1), picked(None, 2), picked(Some(DeviceChoice::Opencl), 3)], [Ok(1), Ok(2), Ok(3)]);
        assert!(picked(None, 3).unwrap_err().to_string().contains("last GPU has the index 2"));
        assert!(request.pick(&found[3..], 0).unwrap_err().to_string().contains("no GPU, only processor"));
    }

    #[test]
    fn only_the_file_of_a_card_shows_a_gpu() {
        for (file, is_card) in [("nvidiactl", false), ("dri/card0", false), ("nvidia3", true), ("dri/renderD128", true)]
        {
            let dev = tempfile::tempdir().unwrap();
            std::fs::create_dir(dev.path().join("dri")).unwrap();
            std::fs::write(dev.path().join(file), "").unwrap();
            assert_eq!(shows_gpu(dev.path()), is_card, "{file}");
        }
    }
}
