//! What `run`, the tracer and the plugin for jobs of several nodes agree on.

use core::ffi::CStr;

use crate::programs::base_name;

pub const PLUGIN_NAME: &str = "libckptrace-nodes.so";
/// The plugins that `dmtcp_launch` loads, joined by colons.
pub const PLUGINS_VARIABLE: &str = "DMTCP_PLUGIN";
/// This option of `dmtcp_launch` replaces the variable.
pub const PLUGINS_OPTION: &str = "--with-plugin";

/// The start of the path of a file that the plugin has DMTCP save.
pub const HYDRA_TOPOLOGY: &str = "/tmp/hydra_hwloc_xmlfile_";

/// `jalib::JSocket::bind(const JSockAddr &, int)`.
pub const BIND: &CStr = c"_ZN5jalib7JSocket4bindERKNS_9JSockAddrEi";
/// `dmtcp::Util::getDmtcpArgs()`.
pub const LAUNCH_OPTIONS: &CStr = c"_ZN5dmtcp4Util12getDmtcpArgsEv";
pub const LOCAL_BARRIER: &CStr = c"dmtcp_local_barrier";
pub const GLOBAL_BARRIER: &CStr = c"dmtcp_global_barrier";
pub const LOCAL_ADDRESS: &CStr = c"dmtcp_get_local_ip_addr";
pub const IS_RUNNING: &CStr = c"dmtcp_is_running_state";
pub const FIND_IN_LIBRARY: &CStr = c"dmtcp_dlsym_lib";

/// Barriers of DMTCP's socket plugin.
pub const BEFORE_CHECKPOINT: &CStr = c"Socket::Pre_Ckpt";
pub const DRAINED: &CStr = c"Socket::Drain";
pub const RESTARTED: &CStr = c"Socket::Restart_Post_Restart";

/// The functions and barriers that the plugin relies on. DMTCP's libraries must hold each of these names.
pub const INTERNALS: [&CStr; 10] = [
    LOCAL_BARRIER,
    GLOBAL_BARRIER,
    LOCAL_ADDRESS,
    IS_RUNNING,
    FIND_IN_LIBRARY,
    BIND,
    LAUNCH_OPTIONS,
    BEFORE_CHECKPOINT,
    DRAINED,
    RESTARTED,
];

/// The plugin's entry in a list of libraries.
pub fn plugin_among(libraries: &[u8]) -> Option<&[u8]> {
    libraries.split(|&byte| byte == b':').find(|library| base_name(library) == PLUGIN_NAME.as_bytes())
}

/// The place of the list that [`PLUGINS_OPTION`] gives among the `words` of a command, if it lacks the plugin.
pub fn place_for_plugin<'a>(words: impl Iterator<Item = &'a [u8]>) -> Option<usize> {
    let (mut found, mut follows_option) = (None, false);
    for (place, word) in words.enumerate() {
        // The last one counts.
        if core::mem::replace(&mut follows_option, word == PLUGINS_OPTION.as_bytes()) {
            found = plugin_among(word).is_none().then_some(place);
        }
    }
    found
}
