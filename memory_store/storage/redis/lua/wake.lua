-- Make sessions due in `args.delay` milliseconds.
local queue, at = take_queue(), string.format('%d', milliseconds() + args.delay)
for _, key in ipairs(args.sessions) do wake(queue, key, at) end
