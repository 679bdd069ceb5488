//! What `run`, the tracer and the plugin for jobs of several nodes agree on.

use core::ffi::CStr;

use crate::programs::base_name;

pub const PLUGIN_NAME: &str = "libckptrace-nodes.so";
/// The plugins that `dmtcp_launch` loads, joined by colons.
pub const PLUGINS_VARIABLE: &str = "DMTCP_PLUGIN";
/// This option of `dmtcp_launch` replaces the variable.
pub const PLUGINS_OPTION: &str = "--with-plugin";
/// While this is set, the plugin ends a process whose DMTCP it does not recognise. Otherwise it stands aside.
pub const REQUIRED_VARIABLE: &CStr = c"CKPTRACE_SEVERAL_NODES";
const MANAS_PLUGIN: &[u8] = b"libmana.so";

/// The start of the path of a file that the plugin has DMTCP save.
pub const HYDRA_TOPOLOGY: &str = "/tmp/hydra_hwloc_xmlfile_";

/// `jalib::JSocket::bind(const JSockAddr &, int)`.
pub const BIND: &CStr = c"_ZN5jalib7JSocket4bindERKNS_9JSockAddrEi";
/// `dmtcp::Util::getDmtcpArgs()`.
pub const LAUNCH_OPTIONS: &CStr = c"_ZN5dmtcp4Util12getDmtcpArgsEv";
pub const LOCAL_BARRIER: &CStr = c"dmtcp_local_barrier";
pub const GENERATION: &CStr = c"dmtcp_get_generation";
/// `dmtcp::kvdb::request64`, under the new and the old ABI of libstdc++.
pub const STORE_REQUEST: [&CStr; 2] = [
    c"_ZN5dmtcp4kvdb9request64ENS0_11KVDBRequestERKNSt7__cxx1112basic_stringIcSt11char_traitsIcENS_10DmtcpAllocIcEEEESA_lPl",
    c"_ZN5dmtcp4kvdb9request64ENS0_11KVDBRequestERKSbIcSt11char_traitsIcENS_10DmtcpAllocIcEEES8_lPl",
];
pub const LOCAL_ADDRESS: &CStr = c"dmtcp_get_local_ip_addr";
pub const IS_RUNNING: &CStr = c"dmtcp_is_running_state";
pub const FIND_IN_LIBRARY: &CStr = c"dmtcp_dlsym_lib";

/// Barriers of DMTCP's socket plugin.
pub const BEFORE_CHECKPOINT: &CStr = c"Socket::Pre_Ckpt";
pub const OF_ALL_BEFORE_DRAINING: &CStr = c"Socket::Ckpt_Register_Peer_Info";
pub const DRAINED: &CStr = c"Socket::Drain";
pub const RESTARTED: &CStr = c"Socket::Restart_Post_Restart";

/// The functions and barriers that the plugin relies on.
const INTERNALS: [&CStr; 11] = [
    LOCAL_BARRIER,
    GENERATION,
    LOCAL_ADDRESS,
    IS_RUNNING,
    FIND_IN_LIBRARY,
    BIND,
    LAUNCH_OPTIONS,
    BEFORE_CHECKPOINT,
    OF_ALL_BEFORE_DRAINING,
    DRAINED,
    RESTARTED,
];

/// A name that the plugin relies on, and that DMTCP's libraries lack.
pub fn missing_internal(has: impl Fn(&CStr) -> bool) -> Option<&'static CStr> {
    let missing = INTERNALS.into_iter().find(|name| !has(name));
    missing.or_else(|| (!STORE_REQUEST.into_iter().any(has)).then_some(c"dmtcp::kvdb::request64"))
}

/// The plugin's entry in a list of libraries.
pub fn plugin_among(libraries: &[u8]) -> Option<&[u8]> {
    libraries.split(|&byte| byte == b':').find(|library| base_name(library) == PLUGIN_NAME.as_bytes())
}

/// The place of the list that [`PLUGINS_OPTION`] gives among the `words` of a command, if it lacks the plugin.
/// MANA, which gives its own plugin there, needs no cures.
pub fn place_for_plugin<'a>(words: impl Iterator<Item = &'a [u8]>) -> Option<usize> {
    let (mut found, mut follows_option) = (None, false);
    for (place, word) in words.enumerate() {
        // The last one counts.
        if core::mem::replace(&mut follows_option, word == PLUGINS_OPTION.as_bytes()) {
            let is_manas = word.split(|&byte| byte == b':').any(|library| base_name(library) == MANAS_PLUGIN);
            found = (plugin_among(word).is_none() && !is_manas).then_some(place);
        }
    }
    found
}
