-- Put `lines` in the place of the window's lines up to the seq `upto`, and add `shift` to the seqs of later ones.
local function splice(session, state, lines, cut, upto, shift)
  local later = ''
  if state.last > upto then
    local window, at = redis.call('GET', session.window) or '', 1
    while at <= #window and tonumber(string.match(window, '^,(%d+)', at) or 0) <= upto do
      at = (string.find(window, '\n', at, true) or #window) + 1
    end
    later = string.sub(window, at)
    if shift ~= 0 then
      later = string.gsub(later, ',(%d+)([^\n]*\n)', function(seq, rest)
        return string.format(',%d', seq + shift) .. rest
      end)
    end
  end
  state.cut = state.cut > upto and state.cut + shift or cut
  state.size = #lines + #later
  redis.call('SET', session.window, lines .. later, 'KEEPTTL')
end
