-- An Lmod module file. It lies in PREFIX/share/modulefiles/ckptrace, and finds the prefix from there.
local prefix = myFileName():match("^(.*)/share/modulefiles/")
if not prefix then
    LmodError("this file must stay in PREFIX/share/modulefiles; add that folder with `module use`")
end

whatis("Name: ckptrace")
whatis("Version: " .. myModuleVersion())
whatis("Description: I/O tracer and analyzer for MPI jobs checkpointed with DMTCP")
help("Put `ckptrace run -o trace --` before a job, and read `ckptrace report trace`.\nThe manual is in "
    .. pathJoin(prefix, "share/doc/ckptrace") .. ".")

prepend_path("PATH", pathJoin(prefix, "bin"))
prepend_path("MANPATH", pathJoin(prefix, "share/man"))
