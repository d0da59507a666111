import { Argument, Command } from "commander";
import { examples } from "../command/help.ts";
import { print } from "../output/streams.ts";

/** Each hands the words to `__complete`, and offers its lines. None evaluates a word or an offer. */
const SCRIPTS = {
  kubectl: `#!/bin/sh
exec kubectl-leader __complete "$@"`,

  bash: `_kubectl_leader() {
  local line=\${COMP_LINE:0:COMP_POINT} offer words
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  COMPREPLY=()
  while IFS= read -r offer; do
    case $offer in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *) printf -v offer %q "$offer"; COMPREPLY+=("$offer") ;;
    esac
  done < <(kubectl-leader __complete "\${words[@]:1}" 2>/dev/null)
}
complete -F _kubectl_leader kubectl-leader`,

  zsh: `#compdef kubectl-leader
_kubectl_leader() {
  local -a offers
  offers=("\${(@f)$(kubectl-leader __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)}")
  compset -P '-*='
  if [[ $offers[-1] == :0 ]]; then _files; else compadd -- "\${(@)offers[1,-2]}"; fi
}
compdef _kubectl_leader kubectl-leader`,

  fish: `function __kubectl_leader
    set -l typed (commandline -ct)
    set -l flag (string match -r -- '^-[^=]*=' "$typed")
    for offer in (kubectl-leader __complete (commandline -opc)[2..-1] "$typed" 2>/dev/null)
        switch $offer
            case :0
                __fish_complete_path "$typed"
            case ':*'
            case '*'
                printf '%s\\n' "$flag$offer"
        end
    end
end
complete -c kubectl-leader -f -a '(__kubectl_leader)'`,

  // Before 7.3, PowerShell drops an empty argument, so a space stands in for it.
  powershell: `Register-ArgumentCompleter -Native -CommandName kubectl-leader -ScriptBlock {
  param($typed, $line, $cursor)
  $words = @($line.CommandElements | Select-Object -Skip 1 | Where-Object { $_.Extent.StartOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
  if (-not $typed) { $words += ' ' }
  $flag = if ($typed -match '^-[^=]*=') { $Matches[0] } else { '' }
  kubectl-leader __complete @words 2>$null | Where-Object { $_ -notlike ':*' } | ForEach-Object {
    if ($_ -match '^[\\w./:-]+$') { "$flag$_" } else { "'$flag" + ($_ -replace "'", "''") + "'" }
  }
}`,
};

export function completionCommand(): Command {
  const shell = new Argument(
    "<shell>",
    `${Object.keys(SCRIPTS).join(", ")}; the first is for \`kubectl leader <TAB>\``,
  );
  return new Command("completion")
    .description("print a script for shell completion")
    .addArgument(shell.choices(Object.keys(SCRIPTS)))
    .addHelpText(
      "after",
      examples({
        "For `kubectl leader`, in any shell: make this an executable on your PATH":
          "completion kubectl > kubectl_complete-leader",
        "For `kubectl-leader`, in bash": "source <(% completion bash)",
      }),
    )
    .action((name: keyof typeof SCRIPTS) => print(SCRIPTS[name]));
}
