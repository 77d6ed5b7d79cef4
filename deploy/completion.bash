# shellcheck shell=bash
# Completion for twinsm and twinsmctl. The words come from their --help, so none is ever missing.

_twinsm_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

_twinsm_flags_in() {
	grep -oE -- '--[A-Za-z][A-Za-z0-9_-]*' <<<"$1"
}

_twinsm() {
	[[ $2 == -* ]] && _twinsm_offer "$(_twinsm_flags_in "$("$1" --help)")"
}

_twinsmctl() {
	local help word usage

	[[ $3 == -S || $3 == --socket ]] && return
	help=$("$1" --help)
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word =~ ^[a-z0-9]+$ ]] && usage=$(grep -E "^  $word( |\$)" <<<"$help") && break
	done
	# Of a command of two words, the line of the second, once that has been typed.
	if [[ $usage == "  $word "[a-z]* ]]; then
		if [[ $3 == "$word" ]]; then
			_twinsm_offer "$(grep -oE "(^ |\|) $word [a-z]+" <<<"$usage" | grep -oE '[a-z]+$')"
			return
		fi
		[[ ${COMP_WORDS[*]} =~ $word\ [a-z]+ ]]
		usage=$(grep -F "  ${BASH_REMATCH[0]}" <<<"$usage")
	fi
	if [[ -z $usage && $2 == -* ]]; then
		_twinsm_offer "$(_twinsm_flags_in "$(grep '^  -' <<<"$help")")"
	elif [[ -z $usage ]]; then
		_twinsm_offer "$(grep -oE '^  [a-z0-9]+' <<<"$help" | uniq)"
	elif [[ $3 == --* && $usage =~ "$3 "([a-z|]+) ]]; then
		_twinsm_offer "${BASH_REMATCH[1]//|/ }"
	elif [[ $usage =~ "| $word "([a-z]+) ]]; then
		_twinsm_offer "$(_twinsm_flags_in "$usage") ${BASH_REMATCH[1]}"
	else
		_twinsm_offer "$(_twinsm_flags_in "$usage")"
	fi
}

complete -o default -F _twinsm twinsm
complete -o default -F _twinsmctl twinsmctl
