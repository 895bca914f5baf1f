//! All that the bot says, in the page's languages.

use serde::{Deserialize, Serialize};

use crate::{Config, user::User};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    #[default]
    English,
    Russian,
}

/// Those that Telegram requires of a bot that takes Stars.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Command {
    Start,
    PaySupport,
    Terms,
}

/// Why a checkout may not go ahead.
#[derive(Debug, Clone, Copy)]
pub enum Objection {
    NotTheirs,
    NotAsInvoiced,
    Frozen,
    OutcryIsDown,
}

impl Command {
    pub const ALL: [Self; 3] = [Self::Start, Self::PaySupport, Self::Terms];

    /// Reads `/start`, also as `/start@some_bot` or with words after it.
    pub fn read(text: &str) -> Option<Self> {
        let name = text.strip_prefix('/')?.split([' ', '\n', '@']).next()?;
        Self::ALL.into_iter().find(|command| command.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::PaySupport => "paysupport",
            Self::Terms => "terms",
        }
    }
}

impl Language {
    pub const ALL: [Self; 2] = [Self::English, Self::Russian];

    /// `None` if Telegram has not said, as it often does not.
    pub fn of(user: &User) -> Option<Self> {
        let code = user.language_code.as_deref()?.split('-').next()?;
        Some(Self::ALL.into_iter().find(|language| language.code().eq_ignore_ascii_case(code)).unwrap_or_default())
    }

    pub fn code(self) -> &'static str {
        self.pick("en", "ru")
    }

    pub fn summary(self, command: Command) -> &'static str {
        match command {
            Command::Start => self.pick("Open the auctions", "Открыть аукционы"),
            Command::PaySupport => self.pick("Help with a payment", "Помощь с оплатой"),
            Command::Terms => self.pick("Terms", "Условия"),
        }
    }

    pub fn reply(self, command: Command, config: &Config) -> String {
        let (text, addition) = match command {
            Command::Start => {
                let text = self.pick(
                    "Bid for limited gifts with Stars. I will write when you are outbid, and when you win.",
                    "Делайте ставки звёздами на лимитированные подарки. Я напишу, если ставку перебьют или вы выиграете.",
                );
                (text, None)
            }
            Command::PaySupport => {
                let text = self.pick(
                    "You can take back a top-up in your wallet, as long as your available balance covers all of it. \
                     Telegram's own support cannot help with purchases made here.",
                    "Пополнение можно вернуть в кошельке, пока доступный баланс покрывает его целиком. \
                     Поддержка Telegram не помогает с покупками в этом боте.",
                );
                let label = self.pick("For anything else", "По другим вопросам");
                (text, config.support_contact.as_ref().map(|contact| format!("{label}: {contact}")))
            }
            Command::Terms => {
                let text = self.pick(
                    "A bid is binding, and is held from your balance. A winning bid pays for a digital gift; \
                     any other returns to your balance. A top-up can be refunded only whole.",
                    "Ставку нельзя отозвать, её сумма удерживается с баланса. Выигравшая ставка оплачивает цифровой \
                     подарок, остальные возвращаются на баланс. Пополнение можно вернуть только целиком.",
                );
                let label = self.pick("The full terms", "Полные условия");
                (text, config.terms_url.as_ref().map(|url| format!("{label}: {url}")))
            }
        };
        addition.map_or_else(|| text.into(), |addition| format!("{text}\n\n{addition}"))
    }

    pub fn open_auctions(self) -> &'static str {
        self.pick("Auctions", "Аукционы")
    }

    pub fn open_auction(self) -> &'static str {
        self.pick("Open the auction", "Открыть аукцион")
    }

    pub fn invoice_title(self) -> &'static str {
        self.pick("Top-up", "Пополнение")
    }

    pub fn invoice_description(self, amount: u32) -> String {
        self.pick(format!("Adds {amount} ⭐ to your balance for bids."), format!("{amount} ⭐ на баланс для ставок."))
    }

    pub fn objection(self, objection: Objection) -> &'static str {
        match objection {
            Objection::NotTheirs => self.pick(
                "This invoice is for someone else. Open the auction to get your own.",
                "Этот счёт выставлен другому человеку. Откройте аукцион, чтобы получить свой.",
            ),
            Objection::NotAsInvoiced => self.pick(
                "This invoice is not valid. Open the auction to get a new one.",
                "Этот счёт недействителен. Откройте аукцион, чтобы получить новый.",
            ),
            Objection::Frozen => {
                self.pick("Your wallet is frozen. See /paysupport.", "Ваш кошелёк заморожен. Подробнее: /paysupport.")
            }
            Objection::OutcryIsDown => self.pick(
                "Payments are unavailable, and you have not been charged. Try again shortly.",
                "Оплата сейчас недоступна, звёзды не списаны. Попробуйте чуть позже.",
            ),
        }
    }

    pub fn outbid(self, auction: &str, amount: u64, price: Option<u64>) -> String {
        let news = self.pick(
            format!("Your bid of {amount} ⭐ in “{auction}” has been outbid."),
            format!("Вашу ставку {amount} ⭐ в аукционе «{auction}» перебили."),
        );
        let Some(price) = price else { return news };
        self.pick(
            format!("{news} It now takes {price} ⭐ to win."),
            format!("{news} Для победы сейчас нужно {price} ⭐."),
        )
    }

    pub fn won(self, auction: &str, serial: u32, price: u64) -> String {
        self.pick(
            format!("You have won gift #{serial} in “{auction}” for {price} ⭐."),
            format!("Вы выиграли подарок № {serial} в аукционе «{auction}» за {price} ⭐."),
        )
    }

    /// It never names the payer, who may want to stay unknown.
    pub fn gift(self, auction: &str, serial: u32) -> String {
        self.pick(
            format!("Someone has won gift #{serial} in “{auction}” for you."),
            format!("Для вас выиграли подарок № {serial} в аукционе «{auction}»."),
        )
    }

    fn pick<Text>(self, english: Text, russian: Text) -> Text {
        match self {
            Self::English => english,
            Self::Russian => russian,
        }
    }
}
