-- Says where each visitor stands, putting back those who were set aside.
-- Input  [Place]
-- Reply  [Standing]

local standing = require("standing")
local step = require("step")

return step.run_for_each(standing.look_up)
