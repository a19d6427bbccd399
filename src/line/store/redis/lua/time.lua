-- Redis's time, in microseconds. TIME moves during a script, so it is read once.

local time = {}

local parts = redis.call("TIME")
time.now = parts[1] * 1000000 + parts[2]

return time
