"""Light and dark."""

from pathlib import Path
from string import Template

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

# Plots and pictures keep these in both themes.
PLOT_LINE = "#2f8fd6"
PLOT_AXIS = "#7b8594"
PIN_COLOURS = ("#e69f00", "#009e73", "#cc79a7", "#d55e00", "#8e7cf0")  # Apart in colour blindness too.
PICTURE_GROUND = "#0c0e11"

_LIGHT_AND_DARK = {
    "ground": ("#f2f4f7", "#16191e"),
    "card": ("#ffffff", "#20242b"),
    "field": ("#ffffff", "#171a1f"),
    "control": ("#f7f8fa", "#2c313a"),
    "line": ("#d5dae1", "#383e48"),
    "text": ("#1a2029", "#e6e9ee"),
    "muted": ("#586372", "#9ca6b4"),
    "faint": ("#98a1ad", "#69727f"),
    "accent": ("#1463ad", "#62aef0"),
    "on_accent": ("#ffffff", "#0b1622"),
    "info_ground": ("#e4eefa", "#1c3047"),
    "good": ("#14692f", "#78d694"),
    "good_ground": ("#e1f4e6", "#183323"),
    "warn": ("#7a4b00", "#f2c261"),
    "warn_ground": ("#fdf1d6", "#3a2f15"),
    "bad": ("#ab1f1a", "#ff9790"),
    "bad_ground": ("#fce7e5", "#421f1e"),
}
_SHEET = Template("""
QWidget { font-size: 13px; }
QPushButton, QTableView { outline: 0; }
QLabel[role=title] { font-size: 26px; font-weight: 600; }
QLabel[role=name] { font-size: 20px; font-weight: 600; color: $accent; }
QLabel[role=prompt] { font-size: 17px; }
QLabel[role=instruction] { font-size: 52px; font-weight: 700; }
QLabel[role=countdown] { font-size: 110px; font-weight: 700; color: $accent; }
QLabel[role=heading] { font-size: 15px; font-weight: 600; }
QLabel[role=muted] { color: $muted; }
QLabel[role=alarm] { background: #c4161c; color: white; font-size: 18px; font-weight: 700; padding: 6px; }
QLabel[role=simulated] { background: #ffc933; color: #1a1400; font-weight: 700; padding: 2px 10px; }
QLabel[tone=good] { color: $good; }
QLabel[tone=warn] { color: $warn; }
QLabel[tone=bad] { color: $bad; }
QFrame[role=card] { background: $card; border: 1px solid $line; border-radius: 8px; }
QScrollArea[role=bare] { background: transparent; border: 0; }
QFrame[role=simulator] { border: 2px dashed #d9a200; border-radius: 8px; }
QFrame[role=notice] { background: $info_ground; border-radius: 6px; }
QFrame[role=notice][tone=good] { background: $good_ground; }
QFrame[role=notice][tone=warn] { background: $warn_ground; }
QFrame[role=notice][tone=bad] { background: $bad_ground; }
QFrame[role=sidebar] { background: $card; border-right: 1px solid $line; }
QFrame[role=status] { background: $card; border-top: 1px solid $line; }
QPushButton { background: $control; border: 1px solid $line; border-radius: 6px; padding: 6px 12px; }
QPushButton:hover { border-color: $muted; }
QPushButton:pressed { background: $info_ground; }
QPushButton:checked { background: $info_ground; border-bottom: 3px solid $accent; padding-bottom: 4px; }
QPushButton:focus { border: 2px solid $accent; padding: 5px 11px; }
QPushButton[role=primary] {
    background: $accent; color: $on_accent; border: 2px solid $accent; font-size: 15px; font-weight: 600;
    padding: 8px 12px;
}
QPushButton[role=primary]:focus { border-color: $text; }
QPushButton[role=primary][tone=bad] { background: $bad; border-color: $bad; }
QPushButton[role=page] {
    background: transparent; border: 2px solid transparent; text-align: left; font-size: 14px;
    padding: 5px 8px;
}
QPushButton[role=small], QPushButton[role=small]:focus { padding: 3px 8px; }
QPushButton[role=page]:hover { background: $ground; }
QPushButton[role=page]:checked { background: $info_ground; color: $accent; font-weight: 600; }
QPushButton[role=page]:focus { border-color: $accent; }
QPushButton:disabled, QPushButton[role=page]:disabled { color: $faint; }
QPushButton[role=primary]:disabled { background: $control; border-color: $line; color: $muted; }
QPushButton::menu-indicator { image: url("$icons/down.svg"); subcontrol-position: right; width: 12px; }
QLineEdit { background: $field; border: 1px solid $line; border-radius: 6px; padding: 6px; }
QLineEdit:focus { border: 2px solid $accent; padding: 5px; }
QPlainTextEdit { background: transparent; border: 1px solid $line; }
QPlainTextEdit[role=entry] { background: $field; border-radius: 6px; padding: 2px; }
QPlainTextEdit[role=entry]:focus { border: 2px solid $accent; padding: 1px; }
QComboBox QLineEdit, QComboBox QLineEdit:focus { border: 0; padding: 1px 0; }
QComboBox, QSpinBox { background: $field; border: 1px solid $line; border-radius: 6px; padding: 4px 6px; }
QComboBox { combobox-popup: 0; }
QComboBox:focus, QSpinBox:focus { border: 2px solid $accent; padding: 3px 5px; }
QComboBox:disabled, QLineEdit:disabled { color: $faint; }
QComboBox::drop-down, QSpinBox::up-button, QSpinBox::down-button { border: 0; width: 22px; }
QComboBox::down-arrow, QSpinBox::down-arrow { image: url("$icons/down.svg"); width: 12px; height: 12px; }
QSpinBox::up-arrow { image: url("$icons/up.svg"); width: 12px; height: 12px; }
QComboBox QAbstractItemView { background: $card; border: 1px solid $line; }
QComboBox QAbstractItemView::item { padding: 4px; }
QCheckBox::indicator {
    width: 14px; height: 14px; border: 1px solid $muted; border-radius: 3px; background: $field;
}
QCheckBox::indicator:checked { image: url("$icons/tick.svg"); background: #2478c4; border-color: #2478c4; }
QCheckBox:focus { color: $accent; text-decoration: underline; }
QTableView { background: $card; border: 1px solid $line; border-radius: 6px; }
QTableView:focus { border-color: $accent; }
QTableView::item { padding-left: 6px; }
QHeaderView { background: transparent; }
QHeaderView::section {
    background: transparent; color: $muted; border: 0; border-bottom: 1px solid $line;
    padding: 6px 2px 6px 9px;
}
QScrollBar { background: transparent; }
QScrollBar:vertical { width: 12px; }
QScrollBar:horizontal { height: 12px; }
QScrollBar::handle { background: $faint; border-radius: 4px; margin: 2px; min-height: 28px; min-width: 8px; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: transparent; }
QProgressBar { background: $line; border: 0; border-radius: 4px; max-height: 8px; min-height: 8px; }
QProgressBar::chunk { background: $accent; border-radius: 4px; }
QProgressBar[tone=bad]::chunk { background: $bad; }
""")


def apply_theme(dark: bool) -> None:
    colours = {name: pair[dark] for name, pair in _LIGHT_AND_DARK.items()}
    role = QPalette.ColorRole
    palette = QPalette(QColor(colours["control"]), QColor(colours["ground"]))
    for name, roles in {
        "text": (role.WindowText, role.Text, role.ButtonText),
        "field": (role.Base, role.AlternateBase),
        "muted": (role.PlaceholderText,),
        "accent": (role.Highlight, role.Accent),
        "on_accent": (role.HighlightedText,),
    }.items():
        for each in roles:
            palette.setColor(each, QColor(colours[name]))
            if name == "text":
                palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colours["faint"]))
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setStyleSheet("")
    application.setStyle("Fusion")
    application.setPalette(palette)
    application.setStyleSheet(_SHEET.substitute(colours, icons=Path(__file__).with_name("icons").as_posix()))
