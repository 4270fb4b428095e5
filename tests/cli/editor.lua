-- Drives `saltern lsp` through Neovim's own client. The steps are in $STEPS, and the answers go to
-- standard output as JSON. No buffer is ever written.
local steps = vim.json.decode(io.open(vim.env.STEPS):read('*a'))
local published = {}
dofile(vim.env.SETUP)
vim.lsp.config('saltern', {
  handlers = {
    ['textDocument/publishDiagnostics'] = function(error, result, context)
      published[result.uri] = published[result.uri] or {}
      table.insert(published[result.uri], #result.diagnostics)
      vim.lsp.diagnostic.on_publish_diagnostics(error, result, context)
    end,
  },
})

local function open(file)
  vim.cmd.buffer(vim.fn.bufadd(file))
  assert(vim.wait(60000, function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end, 5), 'no server for ' .. file)
end

local function findings()
  return vim.tbl_map(function(it)
    return { line = it.lnum + 1, last = it.end_lnum + 1, code = it.code or 'dimmed', message = it.message }
  end, vim.diagnostic.get(0))
end

local function ask(method, params)
  local client = vim.lsp.get_clients({ bufnr = 0 })[1]
  local reply = assert(client:request_sync('textDocument/' .. method, params, 60000, 0))
  assert(not reply.err, vim.inspect(reply.err))
  return reply.result or vim.NIL
end

local answers, edited = {}, {}
for _, step in ipairs(steps) do
  if step.edits then
    for file in pairs(edited) do
      open(file)
      vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.fn.readfile(file))
    end
    edited = {}
    for _, edit in ipairs(step.edits) do
      open(edit[1])
      vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.split((edit[2]:gsub('\n$', '')), '\n'))
      edited[edit[1]] = true
    end
  end
  open(step.file)
  local document = vim.lsp.util.make_text_document_params(0)
  if step.ask then
    table.insert(answers, ask(step.ask, { textDocument = document, position = { line = step.line - 1, character = step.column } }))
  else
    -- The server answers in turn, so all that it publishes after this reply is about these edits.
    ask('codeAction', { textDocument = document })
    published = {}
    vim.lsp.get_clients({ bufnr = 0 })[1]:notify('textDocument/didSave', { textDocument = document })
    local has_come = function() return #(published[document.uri] or {}) >= (step.times or 1) end
    assert(vim.wait(120000, has_come, 5), 'no findings for ' .. step.file)
    local answer = { findings = findings(), counts = published[document.uri] }
    if step.fix then
      local place = { line = step.fix - 1, character = 0 }
      local fixes = ask('codeAction', { textDocument = document, range = { start = place, ['end'] = place }, context = { diagnostics = {} } })
      vim.lsp.util.apply_workspace_edit(fixes[1].edit, 'utf-16')
      answer.fixed = vim.fn.getline(step.fix)
    end
    table.insert(answers, answer)
  end
end
io.stdout:write(vim.json.encode(answers))
