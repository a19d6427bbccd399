-- Reads the dashboard's history.
-- Input  null
-- Reply  [string]

local json = require("json")
local keys = require("keys")
local step = require("step")

return step.run(function()
  return json.encode(json.list(redis.call("LRANGE", keys.history, 0, -1)))
end)
