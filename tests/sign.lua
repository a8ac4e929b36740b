-- Sign messages with Rspamd's own library, under `rspamadm lua`, in a folder that holds jobs.json.
-- Each job's signature is written beside its message.
local ffi = require "ffi"
local dkim = require("lua_ffi").dkim
local rspamd_task = require "rspamd_task"

local parser = require("ucl").parser()
assert(parser:parse_file("jobs.json"))
require("rspamd_url").init(rspamd_config:get_tld_path())

for _, job in ipairs(parser:get_object()) do
  local _, task = rspamd_task.load_from_file(job.file, rspamd_config)
  assert(task:process_message())
  local relaxed = 1
  local context = ffi.C.rspamd_create_dkim_sign_context(task:topointer(),
    dkim.load_sign_key(job.key, "file"), relaxed, relaxed, job.headers, job.seal > 0 and 1 or 0, nil)
  local out = assert(io.open(job.file .. ".sig", "wb"))
  out:write(dkim.do_sign(task, context, job.selector, job.domain, 0, job.length, job.seal))
  out:close()
  task:destroy()
end
